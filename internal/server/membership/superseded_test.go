package membership

import (
	"os"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/identity/nodedir"
)

func TestStateThatCannotBeReadIsNotCalledSuperseded(t *testing.T) {
	dir := nodedir.Dir{Path: t.TempDir()}
	// Not even root can read a directory as a file.
	if err := os.MkdirAll(supersededFile(dir), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := CheckSuperseded(dir); err == nil || !strings.Contains(err.Error(), "drctl doctor") || strings.Contains(err.Error(), "away") {
		t.Fatalf("got %v", err)
	}
}
