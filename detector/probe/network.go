// Package probe has the checks that a server makes of a region: TCP, HTTP, PostgreSQL and Prometheus.
package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/platform/distance"
)

// TCP returns a probe that passes if the address accepts a connection.
func TCP(address string) detector.Probe { return tcpProbe(address) }

type tcpProbe string

func (p tcpProbe) Check(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", string(p))
	if err != nil {
		return err
	}
	return conn.Close()
}

// HTTP returns a probe that passes if a GET of the URL gives a status from 200
// to 399. It follows no redirect, which could lead out of the region. A nil
// settings trusts the system's roots.
func HTTP(target string, settings *tls.Config) detector.Probe {
	return httpProbe{target, &http.Client{
		Transport:     oneCall(settings),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// oneCall returns a transport that connects anew for each request.
func oneCall(settings *tls.Config) *http.Transport {
	return &http.Transport{
		DialContext: distance.Dial, TLSClientConfig: settings, ForceAttemptHTTP2: settings == nil, DisableKeepAlives: true,
	}
}

type httpProbe struct {
	target string
	client *http.Client
}

func (p httpProbe) Check(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.target, nil)
	if err != nil {
		return err
	}
	request.Header.Set("User-Agent", "failoverd-probe")
	response, err := p.client.Do(request)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err // without the URL, whose query may hold a key
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusTooManyRequests:
		return fmt.Errorf("%w: %s answered 429", detector.ErrOverloaded, request.URL.Host)
	case response.StatusCode >= 400:
		return fmt.Errorf("%s answered %d", request.URL.Host, response.StatusCode)
	}
	_, err = io.Copy(io.Discard, io.LimitReader(response.Body, 64<<10))
	return err
}
