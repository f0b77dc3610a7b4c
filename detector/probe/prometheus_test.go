package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/detector"
)

// echoPrometheus answers each query with the query itself, or hangs.
func echoPrometheus(t *testing.T) PrometheusQuery {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch query := r.FormValue("query"); {
		case r.URL.Path != "/prefix/api/v1/query" || r.Header.Get("Authorization") != "Bearer secret" || query == "absent":
			http.NotFound(w, r)
		case query == "hang":
			<-r.Context().Done()
		default:
			fmt.Fprint(w, query)
		}
	}))
	t.Cleanup(server.Close)
	return PrometheusQuery{URL: server.URL + "/prefix/", Threshold: 5, Credentials: func() (string, *tls.Config, error) {
		return "secret", nil, nil
	}}
}

func result(kind, values string) string {
	return fmt.Sprintf(`{"status":"success","data":{"resultType":%q,"result":%s}}`, kind, values)
}

func TestPrometheusProbeHoldsEveryValueToItsThreshold(t *testing.T) {
	query := echoPrometheus(t)
	for _, test := range []struct {
		reply string
		above bool
		want  string
	}{
		{result("vector", `[{"value":[1.5,"0"]},{"value":[1.5,"NaN"]},{"value":[1.5,"4.9"]}]`), false, "<nil>"},
		{result("vector", `[{"value":[1.5,"0"]},{"value":[1.5,"5"]}]`), false, "the query gives 5, which is not below 5"},
		{result("scalar", `[1.5,"+Inf"]`), true, "<nil>"},
		{result("scalar", `[1.5,"5"]`), true, "the query gives 5, which is not above 5"},
	} {
		query.Expression, query.Above = test.reply, test.above
		if err := Prometheus(query).Check(t.Context()); fmt.Sprint(err) != test.want || errors.Is(err, detector.ErrOverloaded) {
			t.Errorf("%s: got %v", test.reply, err)
		}
	}
}

func TestNoDataIsDownOnlyIfAskedFor(t *testing.T) {
	query := echoPrometheus(t)
	for reply, cause := range map[string]string{
		result("vector", "[]"):                     "gives no number",
		result("vector", `[{"value":[1,"NaN"]}]`):  "gives no number",
		result("matrix", "[]"):                     "gives a matrix",
		`{"status":"error","error":"parse error"}`: "refuses the query: parse error",
		"<html>": "did not answer as Prometheus does",
		"absent": "answered 404",
	} {
		for _, query.NoData = range []detector.Health{"", detector.Down, detector.Up} {
			query.Expression = reply
			err := Prometheus(query).Check(t.Context())
			if (err == nil) != (query.NoData == detector.Up) || errors.Is(err, detector.ErrOverloaded) != (query.NoData == "") ||
				(err != nil && !strings.Contains(err.Error(), cause)) {
				t.Errorf("%s, taken as %q: got %v", reply, query.NoData, err)
			}
		}
	}
}

func TestHungPrometheusIsJudgedBeforeTheDeadline(t *testing.T) {
	query := echoPrometheus(t)
	query.Expression = "hang"
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if err := Prometheus(query).Check(ctx); !errors.Is(err, detector.ErrOverloaded) || ctx.Err() != nil {
		t.Errorf("got %v, with the context at %v", err, ctx.Err())
	}
}
