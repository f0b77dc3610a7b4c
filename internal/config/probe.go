package config

import (
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/failoverd/failoverd/internal/core/model"
)

func (d *decoder) probe(f field) model.Probe {
	o := f.object()
	caFile := o.optional("ca_file")
	if o.optional("prometheus").present() || o.excuses("prometheus") && len(o.excused) == 1 {
		o.refuse("a prometheus probe", "http", "tcp")
		return model.Probe{Prometheus: d.queries(o), CAFile: caFile.file()}
	}
	http, tcp := o.optional("http"), o.optional("tcp")
	if http.present() || tcp.present() {
		o.either("http", "tcp")
		keys := o.section().Names()
		o.refuse("a probe with no prometheus", keys[slices.Index(keys, "query"):]...)
	} else if !o.excuses("http") && !o.excuses("tcp") {
		o.errorf(`has none of "http", "tcp" and "prometheus"; expected one of them`)
	}
	if caFile.present() && tcp.present() && !http.present() {
		caFile.errorf("is set on a tcp probe; expected it only with http or prometheus")
	}
	return model.Probe{HTTP: perRegion(d, http, field.url), TCP: perRegion(d, tcp, field.address), CAFile: caFile.file()}
}

func (d *decoder) queries(o object) (queries map[model.RegionName]model.Query) {
	query := model.Query{NoData: chosen[model.NoData](o.optional("no_data"))}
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
	regions := slices.DeleteFunc(slices.Sorted(maps.Keys(urls)), func(region model.RegionName) bool { return region == "" })
	expressions := d.inEveryRegion(o.required("query"), regions, func(f field) string { return f.prose(model.MaxLine) })
	for _, region := range regions {
		query.URL, query.Expression = urls[region], expressions[region]
		put(&queries, region, query)
	}
	return queries
}
