//go:build linux

package guard

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/failoverd/failoverd/internal/platform/durable"
)

// Main is the guard process, as [Client.Start] spawns it. It returns when
// PostgreSQL's last process has gone, and the process must then exit.
func Main(dir string) error {
	// The parent-death signal follows the thread that forked, not the process.
	runtime.LockOSThread()

	// Caught, not ignored: PostgreSQL would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE, unix.SIGHUP)
	terminate := make(chan os.Signal, 1)
	signal.Notify(terminate, unix.SIGTERM, unix.SIGINT)

	start, err := receive[request](os.Stdin)
	if err != nil {
		return fmt.Errorf("read what to run (a guard is started by its agent, not by hand): %w", err)
	}
	if err = start.checkVersion(); err == nil {
		err = takeLock(dir, start.Spec.DataDir)
	}
	if err != nil {
		announce(err)
		return err
	}
	err = guard(dir, start.Spec, terminate)
	return errors.Join(err, restoreLatch(start.Spec.Latch))
}

// announce tells the agent how the start went. The guard carries on if the
// agent has died meanwhile.
func announce(err error) {
	_ = send(os.Stdout, newReply(Status{}, err))
}

// guard runs PostgreSQL until none of its processes is left.
func guard(dir string, spec Spec, terminate <-chan os.Signal) error {
	listener, err := listen(dir)
	if err != nil {
		announce(err)
		return err
	}
	var serving sync.WaitGroup
	defer serving.Wait()
	defer func() { _ = listener.Close() }()

	postgres, err := launch(spec)
	announce(err)
	if err != nil {
		return err
	}
	serving.Go(func() { serve(listener, postgres) })
	return postgres.supervise(terminate)
}

func listen(dir string) (*net.UnixListener, error) {
	path := filepath.Join(dir, socketName)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := withSocket(dir, func(name string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: name})
	})
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w", path, err)
	}
	// The name that it was bound by may have been a temporary one.
	listener.SetUnlinkOnClose(false)
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// exchangeTimeout bounds how long a frozen agent can hold a connection open.
const exchangeTimeout = time.Second

// serve answers each connection apart from the others until listener is closed.
func serve(listener net.Listener, postgres *supervisor) {
	var answering sync.WaitGroup
	defer answering.Wait()
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(pollInterval)
			continue
		}
		answering.Go(func() {
			// The client asks again if the exchange breaks.
			defer func() { _ = conn.Close() }()
			_ = conn.SetDeadline(time.Now().Add(exchangeTimeout))
			if asked, err := receive[request](conn); err == nil {
				refusal := obey(asked, postgres)
				_ = send(conn, newReply(postgres.status(), refusal))
			}
		})
	}
}

func obey(asked request, postgres *supervisor) error {
	if err := asked.checkVersion(); err != nil {
		return err
	}
	switch asked.Operation {
	case opStatus:
		return nil
	case opArm:
		return postgres.arm(asked.Grant)
	case opStop:
		return postgres.stop(asked.Mode)
	default:
		return fmt.Errorf("it does not know the operation %q", asked.Operation)
	}
}

// restoreLatch makes the latch, unless its directory is no data directory: a
// stray file would stop an emptied one from counting as empty.
func restoreLatch(path string) error {
	if path == "" {
		return nil
	}
	dir := filepath.Dir(path)
	mode := fs.FileMode(0o600)
	if version, err := os.Stat(filepath.Join(dir, "PG_VERSION")); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		mode |= version.Mode() & 0o040 // The owner's group may take backups.
	}
	if err := os.WriteFile(path, nil, mode); err != nil {
		return fmt.Errorf("restore the latch: %w", err)
	}
	return durable.SyncDir(dir)
}
