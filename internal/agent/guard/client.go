//go:build linux

package guard

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// ErrNotRunning means that no guard runs in the directory.
var ErrNotRunning = errors.New("no guard is running")

// Client starts and commands the guard of one directory. It keeps no state and
// each call has its own connection, so calls never wait for one another.
type Client struct {
	dir string
	// Exited, if set, is called when a guard that this client started has ended.
	Exited func()
}

// NewClient returns a client for the guard that keeps its lock and socket in dir.
func NewClient(dir string) *Client { return &Client{dir: dir} }

// Running reports whether a guard exists, even a frozen one. It is also true
// if the lock cannot be read, since that does not show that there is none.
func (c *Client) Running() bool { return lockOf(c.dir).Held() }

// Status asks the guard what it holds.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return c.call(ctx, request{Operation: opStatus})
}

// Arm offers the guard a grant, and returns once the kernel timer is set.
//
// A guard with epoch 0 takes any epoch, and from then on only that one. Under
// the same terms the deadline only moves later, and an earlier one changes
// nothing. Newer terms set it to any value, and older ones are refused. So is
// every grant once the guard is stopping or either deadline has passed.
func (c *Client) Arm(ctx context.Context, grant Grant) error {
	_, err := c.call(ctx, request{Operation: opArm, Grant: grant})
	return err
}

// Stop shuts PostgreSQL down and returns when its processes and the guard have
// gone. The deadline still applies, and [Immediate] may overtake [Fast]. With
// no guard running Stop does nothing: see [KillStrays].
func (c *Client) Stop(ctx context.Context, mode StopMode) error {
	if !c.Running() {
		return nil
	}
	if _, err := c.call(ctx, request{Operation: opStop, Mode: mode}); err != nil && !errors.Is(err, ErrNotRunning) {
		return err
	}
	if err := lockOf(c.dir).awaitFree(ctx); err != nil {
		return err
	}
	// The guard may have been killed before it saw the last process go.
	dataDir, err := lockedDataDir(c.dir)
	if err != nil || dataDir == "" {
		return err
	}
	return KillStrays(ctx, dataDir)
}

// Kill ends a guard that does not answer, and returns when its lock is free.
// The postmaster gets SIGQUIT from the kernel, but nobody waits for it or
// restores the latch: follow with [KillStrays].
func (c *Client) Kill(ctx context.Context) error { return lockOf(c.dir).End(ctx, unix.SIGKILL) }

// call asks until the guard answers or is gone: one that is starting or
// exiting holds the lock but does not listen. Every request is idempotent.
func (c *Client) call(ctx context.Context, asked request) (Status, error) {
	asked.Version = protocolVersion
	for {
		answer, err := c.exchange(ctx, asked)
		if err == nil {
			if err := answer.err(); err != nil {
				return Status{}, fmt.Errorf("the guard refused to %s: %w", asked.Operation, err)
			}
			return answer.Status, nil
		}
		if !c.Running() {
			return Status{}, ErrNotRunning
		}
		if ended := pause(ctx, 5*pollInterval); ended != nil {
			return Status{}, fmt.Errorf("the guard in %s does not answer (%w): %w", c.dir, err, ended)
		}
	}
}

func (c *Client) exchange(ctx context.Context, asked request) (reply, error) {
	conn, err := withSocket(c.dir, func(path string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	})
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	if err := send(conn, asked); err != nil {
		return reply{}, err
	}
	return receive[reply](conn)
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
