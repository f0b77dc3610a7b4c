package logins

import (
	"crypto/rand"
	"net/netip"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
)

const (
	exchangeLife = time.Minute
	maxExchanges = 8192
)

// party is the only one who may finish an exchange.
type party struct {
	proxy          Proxy
	user, database string
	address        netip.Addr
	tls, physical  bool
}

// verifier judges a client's response. It returns what the client has shown that it knows, and the server's last word.
type verifier func(response []byte) (shown api.LoginSecret, final []byte, err error)

// exchange is a challenge that waits for its response.
type exchange struct {
	party  party
	method api.LoginMethod
	verify verifier
	began  time.Time
}

// exchanges holds the latest ones. The oldest gives way, so that clients who never answer cannot keep others out.
type exchanges struct {
	mu    sync.Mutex
	open  map[string]exchange
	order [maxExchanges]string
	next  int
}

func (e *exchanges) add(x exchange) (id string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.open == nil {
		e.open = map[string]exchange{}
	}
	delete(e.open, e.order[e.next])
	id, x.began = rand.Text(), time.Now()
	e.open[id], e.order[e.next], e.next = x, id, (e.next+1)%maxExchanges
	return id
}

// take gives an exchange out once.
func (e *exchanges) take(id string, by party) (exchange, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	x, found := e.open[id]
	delete(e.open, id)
	return x, found && x.party == by && time.Since(x.began) < exchangeLife
}
