// Package kube is as much of a Kubernetes client as scaling takes. client-go reads kubeconfig
// files, and the calls are plain HTTP, since its typed clients would add 20 MB to the program.
package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	// callTimeout bounds each request, and each run of a credential plugin.
	callTimeout = 15 * time.Second
	maxReply    = 32 << 20
	pageSize    = 200
	maxPages    = 1000
)

// Client calls one API server. It holds the credentials of the moment, so make one for each task.
type Client struct {
	// Namespace is the one to use where none is named.
	Namespace string

	server, token string
	// transport keeps no connection, and is used without an http.Client, which would follow redirects.
	transport *http.Transport
	// refused, if set, is called when the server does not accept the credentials.
	refused func()
}

// StatusError is an answer that is no success.
type StatusError struct {
	Code int
	// RetryAfter is how long the server has asked to be left alone.
	RetryAfter    time.Duration
	call, message string
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("%s answered %d: %.400s", e.call, e.Code, cmp.Or(e.message, http.StatusText(e.Code)))
}

// Throttled reports whether an API server has asked for fewer calls.
func Throttled(err error) bool {
	refusal, ok := errors.AsType[*StatusError](err)
	return ok && refusal.Code == http.StatusTooManyRequests
}

// Get reads the object at a path.
func Get[T any](ctx context.Context, c *Client, path string) (T, error) {
	return call[T](ctx, c, http.MethodGet, path, nil, nil)
}

type page[T any] struct {
	Metadata struct{ Continue string }
	Items    []T
}

// List reads every page of the collection at a path.
func List[T any](ctx context.Context, c *Client, path string) (all []T, err error) {
	query := url.Values{"limit": {strconv.Itoa(pageSize)}}
	for range maxPages {
		next, err := call[page[T]](ctx, c, http.MethodGet, path, query, nil)
		if err != nil {
			return nil, err
		}
		if all = append(all, next.Items...); next.Metadata.Continue == "" {
			return all, nil
		}
		query.Set("continue", next.Metadata.Continue)
	}
	return nil, fmt.Errorf("%s%s has more than %d pages", c.server, path, maxPages)
}

// Patch merges a value into the object at a path. A dry run is checked in full, and not stored.
func Patch[T any](ctx context.Context, c *Client, path string, patch T, dryRun bool) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	query := url.Values{"fieldManager": {"failoverd"}}
	if dryRun {
		query.Set("dryRun", "All")
	}
	_, err = call[struct{}](ctx, c, http.MethodPatch, path, query, body)
	return err
}

func call[T any](ctx context.Context, c *Client, method, path string, query url.Values, body []byte) (value T, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.server+path, bytes.NewReader(body))
	if err != nil {
		return value, err
	}
	request.URL.RawQuery = query.Encode()
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "failoverd")
	if body != nil {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	what := method + " " + c.server + path
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return value, fmt.Errorf("%s: %w", what, cmp.Or(ctx.Err(), err))
	}
	defer response.Body.Close()
	reply := json.NewDecoder(io.LimitReader(response.Body, maxReply))
	if response.StatusCode/100 == 2 {
		if err := reply.Decode(&value); err != nil {
			return value, fmt.Errorf("%s: read the answer: %w", what, err)
		}
		return value, nil
	}
	if response.StatusCode == http.StatusUnauthorized && c.refused != nil {
		c.refused()
	}
	var status struct{ Message string }
	_ = reply.Decode(&status) // A proxy's answer has none.
	if c.token != "" {
		status.Message = strings.ReplaceAll(status.Message, c.token, "[redacted]")
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return value, &StatusError{response.StatusCode, time.Duration(seconds) * time.Second, what, status.Message}
}
