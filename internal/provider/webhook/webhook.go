// Package webhook makes HTTP requests to the endpoints that users configure, and
// keeps their secrets out of its errors.
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"unicode"

	"github.com/failoverd/failoverd/internal/platform/disk"
	"github.com/failoverd/failoverd/internal/platform/textfile"
)

// transport keeps no connection: one left from before a region was lost may
// lead nowhere. It is used without an http.Client, which would follow
// redirects and put the whole URL in its errors.
var transport = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}

// Request is one call. Only URL is required.
type Request struct {
	// Method is POST by default.
	Method, URL string
	Body        []byte
	Header      http.Header
	// Token is a bearer token, and Key makes a repeat harmless.
	Token, Key string
	// Status is the one that means success, by default any 2xx.
	Status int
	// SecretPath keeps the URL's path out of errors.
	SecretPath bool
}

// StatusError is an answer that is no success.
type StatusError struct {
	endpoint string
	Code     int
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("webhook %s answered %d %s", e.endpoint, e.Code, http.StatusText(e.Code))
}

// Call makes one attempt at a request.
func Call(ctx context.Context, r Request) error {
	request, err := http.NewRequestWithContext(ctx, cmp.Or(r.Method, http.MethodPost), r.URL, bytes.NewReader(r.Body))
	if err != nil {
		return errors.New("the webhook's URL is not valid")
	}
	maps.Copy(request.Header, r.Header)
	request.Header.Set("User-Agent", "failoverd")
	if json.Valid(r.Body) {
		request.Header.Set("Content-Type", "application/json")
	}
	if r.Key != "" {
		request.Header.Set("Idempotency-Key", r.Key)
	}
	if r.Token != "" {
		request.Header.Set("Authorization", "Bearer "+r.Token)
	}
	endpoint, secrets := request.URL.Scheme+"://"+request.URL.Host, []string{r.Token, request.URL.RawQuery}
	if path := request.URL.EscapedPath(); r.SecretPath {
		secrets = append(secrets, path)
	} else {
		endpoint += path
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		if ctx.Err() != nil {
			return fmt.Errorf("webhook %s did not answer: %w", endpoint, ctx.Err())
		}
		// An error about a malformed response quotes it, and it may echo the request.
		return fmt.Errorf("webhook %s: %s", endpoint, redact(err.Error(), secrets))
	}
	// For the same reason, only the status code is reported.
	_ = response.Body.Close()
	if code := response.StatusCode; code != r.Status && (r.Status != 0 || code/100 != 2) {
		return &StatusError{endpoint, code}
	}
	return nil
}

// Reach opens a connection on the way to a URL, and sends nothing.
func Reach(ctx context.Context, address string) error {
	target, err := url.Parse(address)
	if err != nil {
		return errors.New("the URL is not valid")
	}
	if proxy, _ := transport.Proxy(&http.Request{URL: target}); proxy != nil {
		target = proxy
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), target.Scheme)))
	if err != nil {
		return err
	}
	return conn.Close()
}

// Secret reads what a file or an environment variable holds. With neither it is empty.
func Secret(what, nodeDir, file, env string) (string, error) {
	var secret, source string
	switch {
	case file != "":
		source = disk.Resolve(nodeDir, file)
		content, err := os.ReadFile(source)
		if err != nil {
			return "", fmt.Errorf("read %s: %w", what, err)
		}
		secret = string(content)
	case env != "":
		secret, source = os.Getenv(env), "$"+env
	default:
		return "", nil
	}
	secret = strings.TrimSpace(textfile.Decode([]byte(secret)))
	if secret == "" || strings.ContainsFunc(secret, unicode.IsControl) {
		return "", fmt.Errorf("%s must hold %s, on one line", source, what)
	}
	return secret, nil
}

func redact(text string, secrets []string) string {
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return text
}
