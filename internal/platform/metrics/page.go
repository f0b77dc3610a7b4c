// Package metrics turns what a member knows into Prometheus's text format.
//
// Nearly every series is worked out at the scrape from a copy of the member's
// state, so none outlives the service, node or channel that it is about.
package metrics

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
)

// A page is served again for freshFor, or for restFactor times as long as it took to
// make, so that no number of scrapers takes the processor from the leases.
const (
	freshFor   = time.Second
	restFactor = 20
	// staleAfter bounds that, for a process that was frozen while it made one.
	staleAfter = 5 * time.Second
)

// Source is a [Server], an [Agent] or a [Proxy].
type Source interface{ write(*samples) }

// Page serves a member's metrics.
type Page struct {
	registry *prometheus.Registry

	mu      sync.Mutex
	expires time.Time
	last    rendering
	err     error
}

type rendering struct{ plain, zipped []byte }

// NewPage returns a page that calls look when it needs new values.
func NewPage[S Source](cluster string, look func() S) *Page {
	page := &Page{registry: prometheus.NewRegistry()}
	page.registry.MustRegister(collector(func(out chan<- prometheus.Metric) {
		look().write(&samples{cluster: cluster, out: out, descs: map[*family]*prometheus.Desc{}})
	}))
	return page
}

// collector describes nothing, since its families come and go with the state.
type collector func(chan<- prometheus.Metric)

func (collector) Describe(chan<- *prometheus.Desc)       {}
func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }

func (p *Page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	page := p.current()
	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	w.Header().Set("Cache-Control", "no-store")
	body := page.plain
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		body = page.zipped
	}
	_, _ = w.Write(body)
}

func (p *Page) current() rendering {
	p.mu.Lock()
	defer p.mu.Unlock()
	if began := time.Now(); !began.Before(p.expires) {
		// One bad series must not silence every alert, so the others are served.
		said := p.err != nil
		if p.last, p.err = p.render(); p.err != nil && !said {
			slog.Error("some metrics are left out", "error", p.err)
		}
		p.expires = began.Add(min(max(freshFor, restFactor*time.Since(began)), staleAfter))
	}
	return p.last
}

func (p *Page) render() (rendering, error) {
	own, err := p.registry.Gather()
	runtime, runtimeErr := prometheus.DefaultGatherer.Gather()
	err = errors.Join(err, runtimeErr)
	var plain, zipped bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&zipped, gzip.BestSpeed) // The level is a valid one.
	both := io.MultiWriter(&plain, zip)
	for _, family := range slices.Concat(own, runtime) {
		_, textErr := expfmt.MetricFamilyToText(both, family)
		err = errors.Join(err, textErr)
	}
	err = errors.Join(err, zip.Close())
	return rendering{plain.Bytes(), zipped.Bytes()}, err
}
