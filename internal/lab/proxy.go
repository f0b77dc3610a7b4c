package lab

import (
	"context"
	"net/http"
	"net/netip"

	"github.com/failoverd/failoverd/internal/api"
)

// ProxyAddress is where [Web] listens on a port, for clients [Outside].
func (l *Lab) ProxyAddress(port uint16) netip.AddrPort { return l.Address(Web, port) }

// AwaitProxy waits until the proxy says that it is ready, if the lab has one.
func (l *Lab) AwaitProxy(ctx context.Context) error {
	if len(l.Of(Proxy)) == 0 {
		return nil
	}
	client := http.Client{Transport: &http.Transport{DialContext: l.Dialer(Outside), DisableKeepAlives: true}}
	url := "http://" + l.ProxyAddress(HealthPort).String() + api.RouteReady.Path
	return l.awaitRunning(ctx, "the proxy to be ready", func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, api.RouteReady.Method, url, nil)
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		return Unless(response.StatusCode == http.StatusOK, "it answers "+response.Status)
	})
}
