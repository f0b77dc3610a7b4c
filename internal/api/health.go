package api

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"

	"github.com/failoverd/failoverd/internal/core/model"
)

// The routes that answer in plain text. On a member's health address they need no certificate.
var (
	RouteStartup = Route{"GET", "/startupz", nil}
	RouteLive    = Route{"GET", "/livez", nil}
	RouteReady   = Route{"GET", "/readyz", nil}
	RouteActive  = Route{"GET", "/route/{service}/{place}", nil}
	RouteMetrics = Route{"GET", "/metrics", readers}
)

// Check says whether something holds, and in a few words why. It waits for nothing.
type Check func(*http.Request) (passes bool, why string)

// HandleCheck serves a check to anybody, with 200 or 503.
func HandleCheck(mux Mux, route Route, check Check) {
	mux.Handle(route.Pattern(), Operation{Route: route, HandlerFunc: func(w http.ResponseWriter, r *http.Request) {
		passes, why := check(r)
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("Cache-Control", "no-store")
		if !passes {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintln(w, why)
	}})
}

// HandleHealth serves what servers and agents have in common. Liveness asks nothing,
// since a restart cures nothing that another host or a disk has caused.
func HandleHealth(mux Mux, started func() bool, ready func() (bool, string), metrics http.Handler) {
	HandleCheck(mux, RouteLive, func(*http.Request) (bool, string) { return true, "alive" })
	HandleCheck(mux, RouteReady, func(*http.Request) (bool, string) { return ready() })
	HandleCheck(mux, RouteStartup, func(*http.Request) (bool, string) {
		if !started() {
			return false, "reading its state"
		}
		return true, "started"
	})
	mux.Handle(RouteMetrics.Pattern(), Operation{Route: RouteMetrics, HandlerFunc: func(w http.ResponseWriter, r *http.Request) {
		if err := mayScrape(w, r); err != nil {
			Reply(w, Empty{}, err)
			return
		}
		metrics.ServeHTTP(w, r)
	}})
}

// mayScrape keeps the metrics from the internet, to which Route 53's checks need a health address open.
func mayScrape(w http.ResponseWriter, r *http.Request) error {
	if r.TLS != nil {
		_, err := accept[Empty](w, r, RouteMetrics)
		return err
	}
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	// Tailscale and the pods of EKS take their addresses from the range for carriers.
	if ip := from.Addr().Unmap(); ip.IsLoopback() || ip.IsPrivate() || ip.IsLinkLocalUnicast() ||
		netip.MustParsePrefix("100.64.0.0/10").Contains(ip) {
		return nil
	}
	return model.Errorf(model.CodeForbidden,
		"%s is not a private address; scrape from one, or scrape a server's own address with a viewer's certificate", from.Addr())
}

// ListenForHealth opens a member's health address, and returns the loop that serves it. With no address that does nothing.
func ListenForHealth(address model.Address, handler http.Handler) (serve func(context.Context) error, _ error) {
	if address == "" {
		return func(context.Context) error { return nil }, nil
	}
	listener, err := net.Listen("tcp", string(address))
	if err != nil {
		return nil, fmt.Errorf("cannot listen for health checks on %s: %w", address, err)
	}
	return func(ctx context.Context) error { return Serve(ctx, listener, handler) }, nil
}
