//go:build failpoints

package instance

import (
	"os"
	"path/filepath"
)

// rejoinFailpoint ends the agent at once, if a test has left a file that names the step.
func rejoinFailpoint(step string) {
	if dir := os.Getenv("FAILOVERD_FAILPOINTS"); dir != "" && os.Remove(filepath.Join(dir, "rejoin-"+step)) == nil {
		os.Exit(1)
	}
}
