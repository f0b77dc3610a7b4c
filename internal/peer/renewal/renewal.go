// Package renewal keeps a running member's certificate from expiring.
package renewal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const askTimeout = 3 * time.Second

// Interval is how often a certificate is worth looking at.
func Interval(cert pki.Certificate) time.Duration { return min(cert.Lifetime()/20, time.Minute) }

// Renewer renews one member's certificate.
type Renewer struct {
	Dir nodedir.Dir
	Log *slog.Logger
	// Servers returns those that the member has learnt of. Its directory's are asked too.
	Servers func() map[model.MemberName]model.Address
	// After is told the outcome of every round. An error with [model.CodeNotFound]
	// means that the topology does not have the member.
	After func(error)
}

// Run returns when ctx ends.
func (r Renewer) Run(ctx context.Context) {
	var warned time.Time
	for {
		err := r.round(ctx)
		if ctx.Err() != nil {
			return
		}
		r.After(err)
		cert := r.Dir.Credentials.Certificate()
		wait := Interval(cert)
		if err == nil {
			warned = time.Time{}
		} else if time.Since(warned) > time.Hour {
			warned = time.Now()
			r.Log.Warn("cannot renew the certificate", "expires", cert.Expires(), "error", err)
		}
		if cert.Overdue(time.Now()) {
			wait = min(wait, time.Second)
		}
		if !watch.Sleep(ctx, wait, nil) {
			return
		}
	}
}

// round starts from the file, so that a certificate with new host names that
// somebody has copied in is taken up instead of overwritten.
func (r Renewer) round(ctx context.Context) error {
	saved, err := r.Dir.SavedCredentials()
	if err != nil {
		return err
	}
	if !saved.Certificate().Due(time.Now()) {
		return r.Dir.Credentials.SwitchTo(saved)
	}
	cert, err := r.ask(ctx, saved)
	if err != nil {
		return err
	}
	if latest, err := r.Dir.SavedCredentials(); err != nil || !latest.Certificate().Equal(saved.Certificate()) {
		return err
	}
	if err := r.Dir.Install(cert); err != nil {
		return err
	}
	r.Log.Info("renewed the certificate", "expires", r.Dir.Credentials.Certificate().Expires())
	return nil
}

// ask returns the first good certificate that any server signs.
func (r Renewer) ask(ctx context.Context, saved *pki.Credentials) ([]byte, error) {
	servers := maps.Clone(r.Dir.Servers)
	maps.Copy(servers, r.Servers())
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	type answer struct {
		cert []byte
		err  error
	}
	answers := make(chan answer, len(servers))
	for _, server := range api.Endpoints(servers) {
		calls.Go(func() {
			cert, err := askOne(ctx, saved, server)
			answers <- answer{cert, err}
		})
	}
	var refusal error
	var failures []error
	for range servers {
		switch a := <-answers; {
		case a.err == nil:
			return a.cert, nil
		case model.CodeOf(a.err) == model.CodeNotFound:
			refusal = a.err
		default:
			failures = append(failures, a.err)
		}
	}
	return nil, cmp.Or(refusal, errors.Join(failures...), errors.New("no server is known"))
}

func askOne(ctx context.Context, saved *pki.Credentials, server api.Endpoint) ([]byte, error) {
	peer := api.NewRenewalPeer(saved, server)
	defer peer.Close()
	reply, err := api.Call[api.Renewal](ctx, peer, api.RouteRenew, api.Empty{})
	if err != nil {
		return nil, err
	}
	// A server with a wrong clock must not keep a slower one from being heard.
	cert, err := saved.Inspect([]byte(reply.Certificate))
	if err == nil {
		err = cert.CheckCurrent(time.Now())
	}
	if err != nil {
		return nil, fmt.Errorf("%s signed a certificate that is of no use: %w", server.Name, err)
	}
	return []byte(reply.Certificate), nil
}
