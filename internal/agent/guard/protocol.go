//go:build linux

package guard

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Spec says what a guard runs.
type Spec struct {
	// Program is the absolute path of the postmaster.
	Program string `json:"program"`
	// Args does not include the program's name.
	Args []string `json:"args"`
	// Env is the postmaster's whole environment. Nil means the caller's.
	Env     []string `json:"env"`
	DataDir string   `json:"data_dir"`
	// LogFile has the postmaster's output appended to it. Empty discards it.
	LogFile string `json:"log_file"`
	// Latch, if set, is made as an empty file once every process has gone.
	Latch string `json:"latch"`
	Grant Grant  `json:"grant"`
}

// Status is what a guard says of itself.
type Status struct {
	Grant         Grant `json:"grant"`
	GuardPID      int   `json:"guard_pid"`
	PostmasterPID int   `json:"postmaster_pid"`
	Stopping      bool  `json:"stopping"`
}

// StopMode is one of PostgreSQL's ways to shut down.
type StopMode string

const (
	// Fast ends the connections and writes a shutdown checkpoint.
	Fast StopMode = "fast"
	// Immediate ends every process at once. The next start replays WAL.
	Immediate StopMode = "immediate"
)

// A guard lives as long as its PostgreSQL, so an upgraded agent meets old
// guards. Fields may be added within a version, since unknown ones are
// ignored; any other change needs a new version, and a client that still
// speaks the old ones.
const protocolVersion = 1

const maxMessageBytes = 4 << 20

type operation string

const (
	opStart  operation = "start"
	opStatus operation = "status"
	opArm    operation = "arm"
	opStop   operation = "stop"
)

// request is the one message that a connection carries to the guard. The
// start request comes on standard input instead.
type request struct {
	Version   int       `json:"version"`
	Operation operation `json:"operation"`
	Spec      Spec      `json:"spec,omitzero"`
	Grant     Grant     `json:"grant,omitzero"`
	Mode      StopMode  `json:"mode,omitempty"`
}

func (r request) checkVersion() error {
	if r.Version != protocolVersion {
		return fmt.Errorf("it speaks version %d of the protocol, not %d", protocolVersion, r.Version)
	}
	return nil
}

type reply struct {
	Version int    `json:"version"`
	Refusal string `json:"refusal,omitempty"`
	Status  Status `json:"status"`
}

func newReply(status Status, err error) reply {
	answer := reply{Version: protocolVersion, Status: status}
	if err != nil {
		answer.Refusal = err.Error()
	}
	return answer
}

func (r reply) err() error {
	if r.Refusal != "" {
		return errors.New(r.Refusal)
	}
	return nil
}

func send[T request | reply](to io.Writer, message T) error {
	return json.NewEncoder(to).Encode(message)
}

func receive[T request | reply](from io.Reader) (T, error) {
	var message T
	err := json.NewDecoder(io.LimitReader(from, maxMessageBytes)).Decode(&message)
	return message, err
}

const socketName = "guard.sock"

// withSocket calls use with a name for dir's socket that fits in a socket
// address, however long dir is.
func withSocket[T io.Closer](dir string, use func(path string) (T, error)) (T, error) {
	if path := filepath.Join(dir, socketName); len(path) < len(unix.RawSockaddrUnix{}.Path) {
		return use(path)
	}
	fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		var none T
		return none, fmt.Errorf("open %s: %w", dir, err)
	}
	defer func() { _ = unix.Close(fd) }()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", fd, socketName))
}
