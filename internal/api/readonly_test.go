package api

import (
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
)

func TestReadOnlyClientRefusesAWriteBeforeItLooksForAServer(t *testing.T) {
	client := new(Client).ReadOnly()
	if err := client.Pause(t.Context(), PauseRequest{Paused: true}); model.CodeOf(err) != model.CodeForbidden {
		t.Errorf("a write: got %v", err)
	}
	if _, err := client.Overview(t.Context()); model.CodeOf(err) != model.CodeUnavailable {
		t.Errorf("a read: got %v", err)
	}
}
