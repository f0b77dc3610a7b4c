//go:build !linux

package restore

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// Here a recovery that has lost its parent ends when it next asks for WAL.
func quitWithParent(*syscall.SysProcAttr) {}

func ownDirectory(dir string) (string, error) { return socketAlias(dir) }

func shortName(dir *os.File) (string, error) { return socketAlias(dir.Name()) }

func availableMemory() int64 { return 2 << 30 }

func runsIn(pid int, dir string) bool {
	line, _ := exec.Command("ps", "-ww", "-o", "command=", "-p", strconv.Itoa(pid)).Output()
	return strings.Contains(string(line), "postgres -D "+dir+" ")
}
