package agent

import (
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/peer/renewal"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

func (p *process) keepCredentials(ctx context.Context) {
	var inUse watch.Value[*pki.Certificate]
	var reloading sync.WaitGroup
	defer reloading.Wait()
	if !p.dir.Standalone {
		reloading.Go(func() { p.passCertificatesOn(ctx, &inUse) })
		reloading.Go(func() { p.keepLogins(ctx) })
	}
	renewal.Renewer{
		Dir: p.dir, Log: p.log,
		Servers: func() map[model.MemberName]model.Address { return p.assignments.Get().Servers },
		After: func(error) {
			if cert, last := p.dir.Credentials.Certificate(), inUse.Get(); last == nil || !last.Equal(cert) {
				inUse.Set(&cert)
			}
		},
	}.Run(ctx)
}

// passCertificatesOn has PostgreSQL read each certificate. That includes the
// first, which an agent may have saved just before it crashed.
func (p *process) passCertificatesOn(ctx context.Context, inUse *watch.Value[*pki.Certificate]) {
	var read *pki.Certificate
	for {
		cert, err := inUse.Until(ctx, func(cert *pki.Certificate) bool { return cert != read })
		if err != nil {
			return
		}
		if p.reloadPostgres(ctx) {
			read = cert
		} else if !watch.Sleep(ctx, 250*time.Millisecond, nil) {
			return
		}
	}
}

// reloadPostgres reports whether PostgreSQL will read its files, now or when it starts.
func (p *process) reloadPostgres(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, reconcile.CallTimeout)
	defer cancel()
	status, err := p.guard.Status(ctx)
	if err != nil {
		return errors.Is(err, guard.ErrNotRunning)
	}
	// The signal would end a postmaster that has only just begun.
	pid := status.PostmasterPID
	return pid > 1 && p.postgres().Accepting(pid) && syscall.Kill(pid, syscall.SIGHUP) == nil
}
