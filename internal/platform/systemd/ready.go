// Package systemd tells the service manager that a daemon has started.
package systemd

import (
	"log/slog"

	"github.com/coreos/go-systemd/v22/daemon"
)

// Ready ends the start of a unit of Type=notify. It does nothing anywhere else, or a second time.
// It takes NOTIFY_SOCKET out of the environment, since PostgreSQL would report its own state there.
func Ready(log *slog.Logger) {
	if _, err := daemon.SdNotify(true, daemon.SdNotifyReady); err != nil {
		log.Warn("cannot tell systemd that the start is done", "error", err)
	}
}
