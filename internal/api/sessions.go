package api

import (
	"context"
	"net/url"
	"strconv"

	"github.com/failoverd/failoverd/internal/core/model"
)

// RouteSessions is not for viewers, since it shows clients' addresses.
var RouteSessions = Route{"GET", "/v1/services/{service}/sessions", operators}

// Sessions are a service's sessions in all its proxies.
type Sessions struct {
	Service  model.ServiceName `json:"service"`
	Sessions []ListedSession   `json:"sessions"`
	// Omitted counts the sessions that did not fit, and those that the silent copies last reported.
	Omitted int `json:"omitted,omitempty"`
	// Silent are the copies that did not answer in time, each as "PROXY on HOST".
	Silent []string `json:"silent,omitempty"`
}

// ListedSession is a session and the copy of a proxy that has it.
type ListedSession struct {
	Proxy model.MemberName `json:"proxy"`
	Host  string           `json:"host"`
	ProxySession
}

// Sessions lists a service's sessions. With examine, each says why a planned move would end it.
func (c *Client) Sessions(ctx context.Context, service model.ServiceName, examine bool) (Sessions, error) {
	return Do[Sessions](ctx, c, RouteSessions.With(string(service)).Query(url.Values{"examine": {strconv.FormatBool(examine)}}), Empty{})
}
