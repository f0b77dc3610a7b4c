package api

import "testing"

func TestReadOnlyClientRefusesAWriteBeforeItLooksForAServer(t *testing.T) {
	client := new(Client).ReadOnly()
	if err := client.Pause(t.Context(), PauseRequest{Paused: true}); CodeOf(err) != CodeForbidden {
		t.Errorf("a write: got %v", err)
	}
	if _, err := client.Overview(t.Context()); CodeOf(err) != CodeUnavailable {
		t.Errorf("a read: got %v", err)
	}
}
