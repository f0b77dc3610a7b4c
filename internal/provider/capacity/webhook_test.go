package capacity

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestWebhookHeaders(t *testing.T) {
	seen := make(chan string, 1)
	spec := webhookAt(t, func(_ http.ResponseWriter, r *http.Request) {
		seen <- strings.Join([]string{r.Method, r.Header.Get("Content-Type"), r.Header.Get("Idempotency-Key"), r.Header.Get("Authorization")},
			" ")
	})
	dir := t.TempDir()
	must.Do(t, os.WriteFile(filepath.Join(dir, "token"), []byte("from-file\r\n"), 0o600))
	t.Setenv("SCALE_TOKEN", "from-env")
	for _, test := range []struct{ file, env, want string }{
		{"", "", ""},
		{"token", "", "Bearer from-file"},
		{filepath.Join(dir, "token"), "", "Bearer from-file"},
		{"", "SCALE_TOKEN", "Bearer from-env"},
	} {
		spec.TokenFile, spec.TokenEnv = test.file, test.env
		must.Do(t, New(spec, dir).Scale(t.Context(), request))
		if got, want := <-seen, "POST application/json orders/2/7/scale/fortaleza/10 "+test.want; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWebhookErrorsKeepSecrets(t *testing.T) {
	for name, test := range map[string]struct {
		token, want string
		handler     http.HandlerFunc
	}{
		"redirect": {"secret", "answered 307", func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/scale" {
				http.Redirect(w, r, "/elsewhere?secret", http.StatusTemporaryRedirect)
			}
		}},
		"echo": {"secret", "answered 401", func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, r.Header.Get("Authorization"), http.StatusUnauthorized)
		}},
		"not HTTP": {"secret", "[redacted]", func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, r.URL.RawQuery+"\r\n")
			_ = conn.Close()
		}},
		"two lines": {"secret\nsecret", "$SCALE_TOKEN must hold the webhook's token", http.NotFound},
		"no token":  {"", "$SCALE_TOKEN must hold the webhook's token", http.NotFound},
	} {
		t.Setenv("SCALE_TOKEN", test.token)
		spec := webhookAt(t, test.handler)
		spec.URL, spec.TokenEnv = spec.URL+"?key=hidden", "SCALE_TOKEN"
		err := New(spec, t.TempDir()).Scale(t.Context(), request)
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "secret") ||
			strings.Contains(err.Error(), "hidden") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
