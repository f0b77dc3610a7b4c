//go:build linux

package main

import (
	"os"
	"strings"
	"testing"
)

func TestRootDoesNotRecoverAnotherUsersDirectory(t *testing.T) {
	dir := t.TempDir()
	if err := refuseRoot(dir); err != nil {
		t.Fatalf("the owner is refused: %v", err)
	}
	if os.Geteuid() != 0 {
		t.Skip("only root can give a directory away")
	}
	if err := os.Chown(dir, 65534, 65534); err != nil {
		t.Fatal(err)
	}
	if err := refuseRoot(dir); err == nil || !strings.Contains(err.Error(), "sudo -u '#65534'") {
		t.Fatalf("got %v", err)
	}
}
