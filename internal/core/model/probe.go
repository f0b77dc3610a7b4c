package model

import (
	"maps"
	"slices"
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
