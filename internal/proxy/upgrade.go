//go:build linux

package proxy

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/proxy/session"
	"github.com/failoverd/failoverd/internal/proxy/wire"
)

const (
	// successorVariable tells a new process to write to its descriptor 3 once it listens.
	successorVariable = "FAILOVERD_SUCCESSOR"
	successorPatience = 10 * time.Second
)

// startSuccessor runs the program that is installed now, and returns once that takes clients.
func startSuccessor(ctx context.Context) error {
	ready, tell, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ready.Close()
	successor := exec.Command(os.Args[0], os.Args[1:]...)
	successor.Env, successor.ExtraFiles = append(os.Environ(), successorVariable+"=1"), []*os.File{tell}
	successor.Stdout, successor.Stderr = os.Stdout, os.Stderr
	if err := errors.Join(successor.Start(), tell.Close()); err != nil {
		return err
	}
	_ = ready.SetReadDeadline(time.Now().Add(successorPatience))
	defer context.AfterFunc(ctx, func() { _ = ready.Close() })()
	if _, err := ready.Read(make([]byte, 1)); err != nil {
		_ = successor.Process.Kill()
		return fmt.Errorf("it did not begin to listen: %w", errors.Join(err, successor.Wait()))
	}
	return successor.Process.Release()
}

// announceStart tells systemd, which from now on watches this process, and then a predecessor.
func announceStart(log *slog.Logger) {
	if _, err := daemon.SdNotify(false, fmt.Sprintf("MAINPID=%d\n%s", os.Getpid(), daemon.SdNotifyReady)); err != nil {
		log.Warn("cannot tell systemd that the start is done", "error", err)
	}
	if os.Getenv(successorVariable) != "" {
		predecessor := os.NewFile(3, "predecessor")
		_, _ = predecessor.Write([]byte{1})
		_ = predecessor.Close()
	}
}

// siblings are the other copies that run from the same directory on this host. A request to cancel comes on a new connection, and
// so may reach one that does not have the session. If the directory is read-only or its path too long, such a request is lost.
type siblings struct{ dir nodedir.Dir }

const siblingPrefix = "cancel-"

func (s siblings) own() string {
	return filepath.Join(s.dir.StateDir(), siblingPrefix+strconv.Itoa(os.Getpid()))
}

func (s siblings) serve(ctx context.Context, sessions *session.Set) {
	_, _ = os.MkdirAll(s.dir.StateDir(), 0o700), os.Remove(s.own())
	socket, err := net.ListenPacket("unixgram", s.own())
	if err != nil {
		return
	}
	defer func() { _ = os.Remove(s.own()) }()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	var cancels sync.WaitGroup
	defer cancels.Wait()
	for packet := make([]byte, 64); ; {
		var request pgproto3.CancelRequest
		if size, _, err := socket.ReadFrom(packet); err != nil {
			return
		} else if size > 4 && request.Decode(packet[4:size]) == nil {
			cancels.Go(func() { sessions.Cancel(ctx, request) })
		}
	}
}

func (s siblings) pass(request pgproto3.CancelRequest) {
	entries, _ := os.ReadDir(s.dir.StateDir())
	for _, entry := range entries {
		if path := filepath.Join(s.dir.StateDir(), entry.Name()); strings.HasPrefix(entry.Name(), siblingPrefix) && path != s.own() {
			if socket, err := net.Dial("unixgram", path); err == nil {
				_ = socket.SetDeadline(time.Now().Add(100 * time.Millisecond))
				_, _ = socket.Write(wire.Encode(&request))
				_ = socket.Close()
			}
		}
	}
}
