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

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

var request = Request{Service: "orders", Region: "fortaleza", Count: 10, Epoch: 2, Run: 7, Step: "scale"}

const requestJSON = `{"service":"orders","region":"fortaleza","count":10,"epoch":2,"run":7,"step":"scale"}`

type behaviour string

const (
	succeeds behaviour = "succeeds"
	fails    behaviour = "fails"
	hangs    behaviour = "hangs"
)

// A backend sets up the far end of a driver, which writes the request that it
// gets, as JSON, to nodeDir/received. The text is what a failure must report.
type backend func(t *testing.T, nodeDir string, does behaviour) (spec model.Capacity, failure string)

func commandBackend(t *testing.T, nodeDir string, does behaviour) (model.Capacity, string) {
	script := `#!/bin/sh
[ "$*" = "$FAILOVERD_SERVICE $FAILOVERD_REGION $FAILOVERD_COUNT" ] || exit 9
printf '{"service":"%s","region":"%s","count":%s,"epoch":%s,"run":%s,"step":"%s"}' \
	"$@" "$FAILOVERD_EPOCH" "$FAILOVERD_RUN" "$FAILOVERD_STEP" >"${0%/*}/../received"
` + map[behaviour]string{fails: "echo trying; echo no quota >&2; exit 1", hangs: "sleep 60"}[does]
	path := filepath.Join(nodeDir, "hooks", "scale-web")
	must.Do(t, os.Mkdir(filepath.Dir(path), 0o700))
	must.Do(t, os.WriteFile(path, []byte(script), 0o700))
	return model.Capacity{Driver: model.DriverCommand, Run: "scale-web"}, "hook " + path + `: exit status 1: "no quota"`
}

func webhookBackend(t *testing.T, nodeDir string, does behaviour) (model.Capacity, string) {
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

func webhookAt(t *testing.T, handler http.HandlerFunc) model.Capacity {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return model.Capacity{Driver: model.DriverWebhook, URL: server.URL + "/scale"}
}

// subject is a driver whose far end behaves in some way.
type subject struct {
	spec model.Capacity
	new  func(model.Capacity) Scaler
	// check fails the test unless the request has had its effect.
	check func()
	// failure is how the error of one that fails begins, and cause a later part of it.
	failure, cause string
}

func hooked(setUp backend) func(*testing.T, behaviour) subject {
	return func(t *testing.T, does behaviour) subject {
		dir := t.TempDir()
		spec, failure := setUp(t, dir, does)
		return subject{spec, func(spec model.Capacity) Scaler { return New(spec, dir) }, func() {
			path := filepath.Join(dir, "received")
			if got, _ := os.ReadFile(path); string(got) != requestJSON {
				t.Errorf("received %s", got)
			}
			must.Do(t, os.Remove(path))
		}, "scale orders in fortaleza to 10: " + failure, ""}
	}
}

func native(setUp func(*testing.T, model.Size) rig) func(*testing.T, behaviour) subject {
	return func(t *testing.T, does behaviour) subject {
		r := setUp(t, idle)
		r.ReadOnly.Store(does == fails)
		r.Hang.Store(does == hangs)
		return subject{
			r.raiser().Spec, func(spec model.Capacity) Scaler { return Raiser{Spec: spec, Workload: r.open()} },
			func() { r.wantSize(t, bounded(10, 10, 10)) }, "scale the " + string(r.workload.In(request.Region)) + " to 10: ", "not authorized",
		}
	}
}

func TestConformance(t *testing.T) {
	drivers := map[string]func(*testing.T, behaviour) subject{"command": hooked(commandBackend), "webhook": hooked(webhookBackend)}
	for driver, setUp := range rigs {
		drivers[driver] = native(setUp)
	}
	for driver, setUp := range drivers {
		t.Run(driver, func(t *testing.T) { conformAsScaler(t, setUp) })
	}
}

func conformAsScaler(t *testing.T, setUp func(*testing.T, behaviour) subject) {
	t.Run("sets the count each time", func(t *testing.T) {
		s := setUp(t, succeeds)
		for range 2 {
			must.Do(t, s.new(s.spec).Scale(t.Context(), request))
			s.check()
		}
	})
	t.Run("says why it failed", func(t *testing.T) {
		s := setUp(t, fails)
		err := s.new(s.spec).Scale(t.Context(), request)
		if err == nil || !strings.HasPrefix(err.Error(), s.failure) || !strings.Contains(err.Error(), s.cause) {
			t.Errorf("got %v, want %s%s", err, s.failure, s.cause)
		}
	})
	t.Run("gives up at the timeout or the context's end", func(t *testing.T) {
		s, start := setUp(t, hangs), time.Now()
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(50*time.Millisecond, cancel)
		if err := s.new(s.spec).Scale(ctx, request); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		s.spec.Timeout = model.Duration(50 * time.Millisecond)
		if err := s.new(s.spec).Scale(t.Context(), request); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) > 10*time.Second {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
	})
}
