package tickets

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/lab/resolve"
)

const saleTimeout = 3 * time.Second

// App is the box office of one region.
type App struct {
	Resolver resolve.Resolver
	// DatabaseName and DatabasePort say where the primary is.
	DatabaseName string
	DatabasePort uint16
	// Instances names a file. While that says 0, the region has no capacity.
	Instances string
}

// Sale is the reply to POST /tickets.
type Sale struct {
	Ticket int64 `json:"ticket"`
	// Node is the database node that committed the sale.
	Node string `json:"node"`
}

// Serve answers requests until ctx ends.
func (a App) Serve(ctx context.Context, listener net.Listener) error {
	mux := http.NewServeMux()
	// Readiness leaves the database out. Were it in, losing the primary would
	// make every region look down, the one to fail over to as well.
	mux.HandleFunc("GET /ready", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ready") })
	mux.HandleFunc("POST /tickets", a.serveSale)

	scaled := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if count, _ := os.ReadFile(a.Instances); strings.TrimSpace(string(count)) == "0" {
			http.Error(w, "this region is scaled to zero", http.StatusServiceUnavailable)
			return
		}
		mux.ServeHTTP(w, r)
	})
	server := &http.Server{Handler: scaled, ReadHeaderTimeout: 5 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (a App) serveSale(w http.ResponseWriter, r *http.Request) {
	sale, err := a.sell(r.Context())
	if err != nil {
		http.Error(w, "cannot sell a ticket: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusCreated)
	_ = json.NewEncoder(w).Encode(sale)
}

func (a App) sell(ctx context.Context) (Sale, error) {
	ctx, cancel := context.WithTimeout(ctx, saleTimeout)
	defer cancel()
	host, err := a.Resolver.Lookup(ctx, a.DatabaseName)
	if err != nil {
		return Sale{}, err
	}
	conn, err := Connect(ctx, a.Resolver.Dial, netip.AddrPortFrom(host, a.DatabasePort), "")
	if err != nil {
		return Sale{}, err
	}
	defer conn.Close(ctx)
	var sale Sale
	err = conn.QueryRow(ctx, `insert into sales default values returning id, current_setting('cluster_name')`).
		Scan(&sale.Ticket, &sale.Node)
	return sale, err
}
