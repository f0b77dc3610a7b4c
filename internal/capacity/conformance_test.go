package capacity

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/config"
)

var request = Request{Service: "orders", Region: "fortaleza", Count: 10, Epoch: 2, Run: 7, Step: "scale"}

const requestJSON = `{"service":"orders","region":"fortaleza","count":10,"epoch":2,"run":7,"step":"scale"}`

type behaviour string

const (
	succeeds behaviour = "succeeds"
	fails    behaviour = "fails"
	hangs    behaviour = "hangs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A backend sets up the far end of a driver, which writes the request that it
// gets, as JSON, to nodeDir/received. The text is what a failure must report.
type backend func(t *testing.T, nodeDir string, does behaviour) (spec config.Capacity, failure string)

func commandBackend(t *testing.T, nodeDir string, does behaviour) (config.Capacity, string) {
	script := `#!/bin/sh
[ "$*" = "$FAILOVERD_SERVICE $FAILOVERD_REGION $FAILOVERD_COUNT" ] || exit 9
printf '{"service":"%s","region":"%s","count":%s,"epoch":%s,"run":%s,"step":"%s"}' \
	"$@" "$FAILOVERD_EPOCH" "$FAILOVERD_RUN" "$FAILOVERD_STEP" >"${0%/*}/../received"
` + map[behaviour]string{fails: "echo trying; echo no quota >&2; exit 1", hangs: "sleep 60"}[does]
	path := filepath.Join(nodeDir, "hooks", "scale-web")
	must(t, os.Mkdir(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(script), 0o700))
	return config.Capacity{Driver: config.DriverCommand, Run: "scale-web"}, "hook " + path + `: exit status 1: "no quota"`
}

func webhookBackend(t *testing.T, nodeDir string, does behaviour) (config.Capacity, string) {
	spec := webhookAt(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_ = os.WriteFile(filepath.Join(nodeDir, "received"), body, 0o600)
		switch does {
		case succeeds:
			w.WriteHeader(http.StatusAccepted)
		case fails:
			w.WriteHeader(http.StatusServiceUnavailable)
		case hangs:
			<-r.Context().Done()
		}
	})
	return spec, "webhook " + spec.URL + " answered 503 Service Unavailable"
}

func webhookAt(t *testing.T, handler http.HandlerFunc) config.Capacity {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return config.Capacity{Driver: config.DriverWebhook, URL: server.URL + "/scale"}
}

func TestConformance(t *testing.T) {
	for driver, setUp := range map[string]backend{"command": commandBackend, "webhook": webhookBackend} {
		t.Run(driver+" delivers the request each time", func(t *testing.T) {
			dir := t.TempDir()
			spec, _ := setUp(t, dir, succeeds)
			scaler, path := New(spec, dir), filepath.Join(dir, "received")
			for range 2 {
				must(t, scaler.Scale(t.Context(), request))
				if got, _ := os.ReadFile(path); string(got) != requestJSON {
					t.Errorf("received %s", got)
				}
				must(t, os.Remove(path))
			}
		})
		t.Run(driver+" says why it failed", func(t *testing.T) {
			dir := t.TempDir()
			spec, failure := setUp(t, dir, fails)
			want := "scale orders in fortaleza to 10: " + failure
			if err := New(spec, dir).Scale(t.Context(), request); err == nil || err.Error() != want {
				t.Errorf("got %v, want %s", err, want)
			}
		})
		t.Run(driver+" gives up at the timeout or the context's end", func(t *testing.T) {
			dir, start := t.TempDir(), time.Now()
			spec, _ := setUp(t, dir, hangs)
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(50*time.Millisecond, cancel)
			if err := New(spec, dir).Scale(ctx, request); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
			spec.Timeout = config.Duration(50 * time.Millisecond)
			if err := New(spec, dir).Scale(t.Context(), request); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) > 30*time.Second {
				t.Errorf("got %v after %s", err, time.Since(start))
			}
		})
	}
}

func TestWebhookHeaders(t *testing.T) {
	seen := make(chan string, 1)
	spec := webhookAt(t, func(_ http.ResponseWriter, r *http.Request) {
		seen <- strings.Join([]string{r.Method, r.Header.Get("Content-Type"), r.Header.Get("Idempotency-Key"), r.Header.Get("Authorization")}, " ")
	})
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "token"), []byte("from-file\r\n"), 0o600))
	t.Setenv("SCALE_TOKEN", "from-env")
	for _, test := range []struct{ file, env, want string }{
		{"", "", ""},
		{"token", "", "Bearer from-file"},
		{filepath.Join(dir, "token"), "", "Bearer from-file"},
		{"", "SCALE_TOKEN", "Bearer from-env"},
	} {
		spec.TokenFile, spec.TokenEnv = test.file, test.env
		must(t, New(spec, dir).Scale(t.Context(), request))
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
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "secret") || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
