package reporter

import (
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
)

// Underway is what the servers last said of the service's run.
type Underway struct {
	mu    sync.Mutex
	last  model.Underway
	heard time.Time
}

// Hear passes over a server that lags, while another speaks.
func (u *Underway) Hear(next model.Underway) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if next.Index >= u.last.Index || time.Since(u.heard) > api.Freshness {
		u.last, u.heard = next, time.Now()
	}
}

// Get returns nothing if no server has spoken lately.
func (u *Underway) Get() model.Underway {
	u.mu.Lock()
	defer u.mu.Unlock()
	if time.Since(u.heard) > api.Freshness {
		return model.Underway{}
	}
	return u.last
}
