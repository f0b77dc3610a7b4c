package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/platform/distance"
)

// maxReply bounds what a peer can make its caller hold in memory.
const maxReply = 64 << 20

// DialFunc opens a TCP connection.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Empty is the body of a request or reply that says nothing.
type Empty struct{}

// Peer calls one server or agent.
type Peer struct {
	Name    model.MemberName
	Address model.Address
	client  *http.Client
}

// NewPeer returns a caller that accepts only the given identity at the
// address. A nil dial uses the host's network.
func NewPeer(creds *pki.Credentials, peer model.Identity, address model.Address, dial DialFunc) *Peer {
	return newPeer(creds.ClientTLS(peer, "http/1.1"), Endpoint{peer.Name, address}, dial)
}

func newPeer(settings *tls.Config, at Endpoint, dial DialFunc) *Peer {
	if dial == nil {
		dial = (&net.Dialer{Timeout: 3 * time.Second}).DialContext
	}
	transport := &http.Transport{
		DialContext:         distance.Timed(dial),
		TLSClientConfig:     settings,
		TLSHandshakeTimeout: 5 * time.Second,
		IdleConnTimeout:     time.Minute,
		MaxIdleConnsPerHost: 4,
		DisableCompression:  true,
	}
	return NewPeerOver(transport, at)
}

// NewPeerOver returns a caller that leaves connecting and authenticating to a transport.
func NewPeerOver(transport http.RoundTripper, at Endpoint) *Peer {
	return &Peer{Name: at.Name, Address: at.Address, client: &http.Client{Transport: transport}}
}

// Endpoint is a member and where it listens.
type Endpoint struct {
	Name    model.MemberName
	Address model.Address
}

// Endpoints lists members in order of name.
func Endpoints(addresses map[model.MemberName]model.Address) (all []Endpoint) {
	for _, name := range slices.Sorted(maps.Keys(addresses)) {
		all = append(all, Endpoint{name, addresses[name]})
	}
	return all
}

// Close drops the peer's idle connections.
func (p *Peer) Close() { p.client.CloseIdleConnections() }

func (p *Peer) send(ctx context.Context, method, path string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, "https://"+string(p.Address)+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if header != nil {
		request.Header = header
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := p.client.Do(request)
	if err != nil {
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			err = urlErr.Err
		}
		return nil, p.unreachable(pki.Explain(err))
	}
	return response, nil
}

func (p *Peer) unreachable(err error) error {
	return model.Errorf(model.CodeUnavailable, "%s at %s: %v", p.Name, p.Address, err)
}

// Call sends in to a route of the peer and decodes its reply.
func Call[Out, In any](ctx context.Context, p *Peer, route Route, in In) (Out, error) {
	var body []byte
	if route.Method != http.MethodGet {
		var err error
		if body, err = json.Marshal(in); err != nil {
			return *new(Out), fmt.Errorf("encode the request: %w", err)
		}
	}
	return exchange[Out](ctx, p, route.Method, route.Path, nil, body)
}

func exchange[Out any](ctx context.Context, p *Peer, method, path string, header http.Header, body []byte) (Out, error) {
	var out Out
	response, err := p.send(ctx, method, path, header, body)
	if err != nil {
		return out, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if err != nil {
		return out, p.unreachable(err)
	}
	if response.StatusCode != http.StatusOK {
		failure := new(model.Error)
		if json.Unmarshal(reply, failure) != nil || failure.Code == "" {
			failure = model.Errorf(model.CodeInternal, "%s answered %s %s with %s", p.Name, method, path, response.Status)
		}
		return out, failure
	}
	if err := json.Unmarshal(reply, &out); err != nil {
		return out, model.Errorf(model.CodeInternal, "%s sent a reply that cannot be read: %v", p.Name, err)
	}
	return out, nil
}
