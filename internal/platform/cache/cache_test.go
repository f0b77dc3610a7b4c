package cache

import (
	"testing"
	"time"
)

func TestAValueIsKeptUntilItExpiresOrIsDeleted(t *testing.T) {
	var m Map[string, int]
	m.Put("for good", 1, time.Time{})
	m.Put("current", 2, time.Now().Add(time.Hour))
	m.Put("expired", 3, time.Now().Add(-time.Second))
	m.Put("deleted", 4, time.Time{})
	m.Delete("deleted")
	for key, want := range map[string]int{"for good": 1, "current": 2, "expired": 0, "deleted": 0, "unknown": 0} {
		if got, ok := m.Get(key); got != want || ok != (want != 0) {
			t.Errorf("%s: got %d, %t; want %d", key, got, ok, want)
		}
	}
}
