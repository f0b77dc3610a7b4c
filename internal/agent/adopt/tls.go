package adopt

import (
	"context"
	"errors"
	"time"

	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/identity/pki"
)

// checkTLS refuses a server over whose TLS the probes could not log in.
func (s *survey) checkTLS(ctx context.Context) {
	if _, err := s.Served(s.Settings); err != nil {
		s.refuse("%v", err)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	// It may not listen there yet.
	if _, err := s.Handshake(ctx, pki.BoundTLS()); err != nil && !errors.Is(err, postgres.ErrNoTLS) && postgres.IsOn(s.own["ssl"]) {
		s.refuse("failoverd cannot agree on TLS with it: %v; allow TLS 1.3, or TLS 1.2 with an ECDHE cipher, on a usual curve", err)
	}
}
