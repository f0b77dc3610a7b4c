package config

import (
	"maps"
	"math"
	"slices"
	"strconv"
)

// Probe checks a service's application in each region. Exactly one map is set.
type Probe struct {
	HTTP       map[RegionName]string  `json:"http,omitempty"`
	TCP        map[RegionName]Address `json:"tcp,omitempty"`
	Prometheus map[RegionName]Query   `json:"prometheus,omitempty"`
	// CAFile names a PEM file on each server, absolute or relative to its
	// directory, to trust for HTTPS in place of the system's roots.
	CAFile string `json:"ca_file,omitempty"`
}

// Regions lists the regions that the probe checks, in no order.
func (p Probe) Regions() []RegionName {
	return slices.AppendSeq(slices.AppendSeq(slices.Collect(maps.Keys(p.HTTP)), maps.Keys(p.TCP)), maps.Keys(p.Prometheus))
}

// NoData is what a region is taken to be while its query gives no number.
type NoData string

// The ways to take no data. They are spelled as the votes that they lead to.
const (
	NoDataDegraded NoData = "degraded"
	NoDataDown     NoData = "down"
	NoDataUp       NoData = "up"
)

// Query is a question to Prometheus about one region.
type Query struct {
	URL        string `json:"url"`
	Expression string `json:"query"`
	// Every value must be below Threshold, or with Above, above it.
	Threshold float64 `json:"threshold"`
	Above     bool    `json:"above,omitempty"`
	NoData    NoData  `json:"no_data"`
	// TokenFile or TokenEnv names where each server finds a bearer token.
	TokenFile string `json:"token_file,omitempty"`
	TokenEnv  string `json:"token_env,omitempty"`
}

func (d *decoder) probe(f field) Probe {
	ofQuery := []string{"query", "below", "above", "no_data", "token_file", "token_env"}
	o := f.shaped(probeShape)
	caFile := o.optional("ca_file")
	if o.optional("prometheus").present() || o.excuses("prometheus") && len(o.excused) == 1 {
		o.refuse("a prometheus probe", "http", "tcp")
		return Probe{Prometheus: d.queries(o), CAFile: caFile.file()}
	}
	http, tcp := o.optional("http"), o.optional("tcp")
	if http.present() || tcp.present() {
		o.either("http", "tcp")
		o.refuse("a probe with no prometheus", ofQuery...)
	} else if !o.excuses("http") && !o.excuses("tcp") {
		o.errorf(`has none of "http", "tcp" and "prometheus"; expected one of them`)
	}
	if caFile.present() && tcp.present() && !http.present() {
		caFile.errorf("is set on a tcp probe; expected it only with http or prometheus")
	}
	return Probe{HTTP: perRegion(d, http, field.url), TCP: perRegion(d, tcp, field.address), CAFile: caFile.file()}
}

func (d *decoder) queries(o object) (queries map[RegionName]Query) {
	query := Query{NoData: oneOf(o.optional("no_data"), NoDataDegraded, NoDataDown, NoDataUp)}
	query.TokenFile, query.TokenEnv = decodeSecret(o, "token")
	threshold, above := o.either("below", "above")
	if query.Above = above.present(); query.Above {
		threshold = above
	}
	query.Threshold = read(threshold, "a number", func(text string) (float64, bool) {
		value, err := strconv.ParseFloat(text, 64)
		return value, err == nil && !math.IsNaN(value) && !math.IsInf(value, 0)
	})
	urls := perRegion(d, o.optional("prometheus"), field.url)
	regions := slices.DeleteFunc(slices.Sorted(maps.Keys(urls)), func(region RegionName) bool { return region == "" })
	expressions := d.inEveryRegion(o.required("query"), regions, func(f field) string { return f.prose(maxLine) })
	for _, region := range regions {
		query.URL, query.Expression = urls[region], expressions[region]
		put(&queries, region, query)
	}
	return queries
}
