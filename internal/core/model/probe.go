package model

import (
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/fencing"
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

// Vote is one server's opinion of a service in an epoch.
type Vote struct {
	Epoch        fencing.Epoch                  `json:"epoch"`
	Databases    map[MemberName]detector.Health `json:"databases,omitempty"`
	Applications map[RegionName]detector.Health `json:"applications,omitempty"`
	// Silent are the databases that have stopped answering. That is only told, and nothing moves for it.
	Silent map[MemberName]bool `json:"silent,omitempty"`
	// Failures are the errors of the probes that are not up, by what they probe, in words.
	Failures map[string]string `json:"failures,omitempty"`
	// Endpoints are those of a managed database.
	Endpoints map[RegionName]EndpointHealth `json:"endpoints,omitempty"`
	// Lapsed is set if the server has seen no renewal for a lease.
	Lapsed bool `json:"lapsed,omitempty"`
	// Stamp is no earlier than that of any renewal to which the server has promised.
	Stamp time.Time `json:"stamp"`
}

// EndpointHealth is what one server sees at one endpoint of a managed database.
type EndpointHealth struct {
	Health detector.Health `json:"health"`
	// Primary is set if the probe commits there, and does not only read.
	Primary bool `json:"primary,omitempty"`
	// Writable or Recovering is set if the last probe got as far as learning that.
	Writable   bool `json:"writable,omitempty"`
	Recovering bool `json:"recovering,omitempty"`
	// Beat is the newest heartbeat that the server has committed or read there, by the primary's clock.
	Beat time.Time `json:"beat,omitzero"`
	// Trouble is why the last probe failed.
	Trouble string `json:"trouble,omitempty"`
}
