package agent

import (
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/peer/renewal"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

func (n *node) keepCredentials(ctx context.Context) {
	var inUse watch.Value[*pki.Certificate]
	var reloading sync.WaitGroup
	defer reloading.Wait()
	if !n.dir.Standalone {
		reloading.Go(func() { n.passCertificatesOn(ctx, &inUse) })
		reloading.Go(func() { n.keepLogins(ctx) })
	}
	renewal.Renewer{
		Dir: n.dir, Log: n.log,
		Servers: func() map[model.MemberName]model.Address { return n.assignments.Get().Servers },
		After: func(error) {
			if cert, last := n.dir.Credentials.Certificate(), inUse.Get(); last == nil || !last.Equal(cert) {
				inUse.Set(&cert)
			}
		},
	}.Run(ctx)
}

// passCertificatesOn has PostgreSQL read each certificate. That includes the
// first, which an agent may have saved just before it crashed.
func (n *node) passCertificatesOn(ctx context.Context, inUse *watch.Value[*pki.Certificate]) {
	var read *pki.Certificate
	for {
		cert, err := inUse.Until(ctx, func(cert *pki.Certificate) bool { return cert != read })
		if err != nil {
			return
		}
		if n.reloadPostgres(ctx) {
			read = cert
		} else if !watch.Sleep(ctx, 250*time.Millisecond, nil) {
			return
		}
	}
}

// reloadPostgres reports whether PostgreSQL will read its files, now or when it starts.
func (n *node) reloadPostgres(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	status, err := n.guard.Status(ctx)
	if err != nil {
		return errors.Is(err, guard.ErrNotRunning)
	}
	// The signal would end a postmaster that has only just begun.
	pid := status.PostmasterPID
	return pid > 1 && n.instance().Accepting(pid) && syscall.Kill(pid, syscall.SIGHUP) == nil
}
