package probe

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/failoverd/failoverd/detector"
)

// PrometheusQuery is a question about a region whose answer is one or more numbers.
type PrometheusQuery struct {
	// URL is the server's, without /api/v1/query.
	URL, Expression string
	// Every number must be below Threshold, or with Above, above it.
	Threshold float64
	Above     bool
	// NoData is what counts when there is no number, whatever the cause: [detector.Up],
	// [detector.Down], or by default [detector.Degraded]. Losing the monitoring is not losing the region.
	NoData detector.Health
	// Credentials, if set, gives each call its bearer token and its TLS settings. Either may be zero.
	Credentials func() (token string, settings *tls.Config, err error)
}

// Prometheus returns a probe that passes while an instant query stays within its threshold.
func Prometheus(query PrometheusQuery) detector.Probe { return prometheusProbe(query) }

type prometheusProbe PrometheusQuery

func (p prometheusProbe) Check(ctx context.Context) error {
	// A server that hangs must be known to have no data while that still counts.
	if deadline, ok := ctx.Deadline(); ok && p.NoData != detector.Down {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	values, err := p.ask(ctx)
	switch {
	case err == nil:
	case p.NoData == detector.Up:
		return nil
	case p.NoData == detector.Down:
		return err
	default:
		return noData{err}
	}
	for _, value := range values {
		if p.Above && value <= p.Threshold {
			return fmt.Errorf("the query gives %g, which is not above %g", value, p.Threshold)
		} else if !p.Above && value >= p.Threshold {
			return fmt.Errorf("the query gives %g, which is not below %g", value, p.Threshold)
		}
	}
	return nil
}

// noData counts as [detector.ErrOverloaded] does, in its own words.
type noData struct{ error }

func (n noData) Unwrap() []error { return []error{n.error, detector.ErrOverloaded} }

// ask returns at least one number.
func (p prometheusProbe) ask(ctx context.Context) (values []float64, err error) {
	var token string
	var settings *tls.Config
	if p.Credentials != nil {
		if token, settings, err = p.Credentials(); err != nil {
			return nil, err
		}
	}
	target, err := url.Parse(p.URL)
	if err != nil {
		return nil, errors.New("the URL of Prometheus is not valid")
	}
	target = target.JoinPath("api/v1/query")
	parameters := target.Query()
	parameters.Set("query", p.Expression)
	target.RawQuery = parameters.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "failoverd-probe")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := oneCall(settings).RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", target.Host, err)
	}
	defer response.Body.Close()
	var reply prometheusReply
	err = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&reply)
	switch {
	case reply.Status == "error":
		return nil, fmt.Errorf("%s refuses the query: %.200s", target.Host, reply.Error)
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("%s answered %d", target.Host, response.StatusCode)
	case err != nil || reply.Status != "success":
		return nil, fmt.Errorf("%s did not answer as Prometheus does, in at most 1 MiB", target.Host)
	}
	if values, err = reply.numbers(); len(values) == 0 {
		return nil, cmp.Or(err, errors.New("the query gives no number"))
	}
	return values, nil
}

type prometheusReply struct {
	Status, Error string
	Data          struct {
		ResultType string
		Result     json.RawMessage
	}
}

// numbers leaves out NaN, which is what a ratio gives with no traffic.
func (r prometheusReply) numbers() (values []float64, err error) {
	// A sample is a time and a number in quotes.
	series := make([]struct{ Value [2]json.RawMessage }, 1)
	switch r.Data.ResultType {
	case "scalar":
		err = json.Unmarshal(r.Data.Result, &series[0].Value)
	case "vector":
		err = json.Unmarshal(r.Data.Result, &series)
	default:
		err = fmt.Errorf("the query gives a %.20s; expected an instant vector or a scalar", r.Data.ResultType)
	}
	if err != nil {
		return nil, err
	}
	for _, each := range series {
		text, _ := strconv.Unquote(string(each.Value[1]))
		if value, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(value) {
			values = append(values, value)
		}
	}
	return values, nil
}
