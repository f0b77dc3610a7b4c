package capacity

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/failoverd/failoverd/internal/config"
)

// transport keeps no connection: one left from before a region was lost may
// lead nowhere. It is used without an http.Client, which would follow
// redirects and put the whole URL in its errors.
var transport = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}

func callWebhook(ctx context.Context, spec config.Capacity, nodeDir string, request Request) error {
	token, err := readToken(spec, nodeDir)
	if err != nil {
		return err
	}
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, spec.URL, bytes.NewReader(body))
	if err != nil {
		return errors.New("the webhook's URL is not valid")
	}
	post.Header.Set("Content-Type", "application/json")
	post.Header.Set("User-Agent", "failoverd")
	post.Header.Set("Idempotency-Key", fmt.Sprintf("%s/%d/%d/%s/%s/%d",
		request.Service, request.Epoch, request.Run, request.Step, request.Region, request.Count))
	if token != "" {
		post.Header.Set("Authorization", "Bearer "+token)
	}

	endpoint := post.URL.Scheme + "://" + post.URL.Host + post.URL.EscapedPath()
	response, err := transport.RoundTrip(post)
	if err != nil {
		if ctx.Err() != nil {
			return fmt.Errorf("webhook %s did not answer: %w", endpoint, ctx.Err())
		}
		// An error about a malformed response quotes it, and it may echo the request.
		return fmt.Errorf("webhook %s: %s", endpoint, redact(err.Error(), token, post.URL.RawQuery))
	}
	// For the same reason, only the status code is reported.
	_ = response.Body.Close()
	if code := response.StatusCode; code < 200 || code > 299 {
		return fmt.Errorf("webhook %s answered %d %s", endpoint, code, http.StatusText(code))
	}
	return nil
}

// readToken returns the bearer token, or "" if the webhook has none.
func readToken(spec config.Capacity, nodeDir string) (string, error) {
	var token, source string
	switch {
	case spec.TokenFile != "":
		source = spec.TokenFile
		if !filepath.IsAbs(source) {
			source = filepath.Join(nodeDir, source)
		}
		content, err := os.ReadFile(source)
		if err != nil {
			return "", fmt.Errorf("read the webhook's token: %w", err)
		}
		token = string(content)
	case spec.TokenEnv != "":
		token, source = os.Getenv(spec.TokenEnv), "$"+spec.TokenEnv
	default:
		return "", nil
	}
	token = strings.TrimSpace(strings.TrimPrefix(token, "\ufeff"))
	if token == "" || strings.ContainsFunc(token, unicode.IsControl) {
		return "", fmt.Errorf("%s must hold the webhook's token, on one line", source)
	}
	return token, nil
}

func redact(text string, secrets ...string) string {
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return text
}
