package model

import "slices"

// FencerDriver says how a fencer acts.
type FencerDriver string

// The drivers of fencers.
const (
	FencerEC2           FencerDriver = "ec2"
	FencerSecurityGroup FencerDriver = "security-group"
	FencerCommand       FencerDriver = "command"
	FencerWebhook       FencerDriver = "webhook"
)

// Fencer keeps a primary from taking writes by some means outside failoverd.
type Fencer struct {
	Driver FencerDriver `json:"driver"`
	// Resources has the instance or the group of each of [Service.Places].
	Resources map[string]string `json:"resources,omitempty"`
	// ConnectionLifetime is the operator's word that no connection through a group lasts longer.
	ConnectionLifetime Duration `json:"connection_lifetime_seconds,omitempty"`

	Run       string   `json:"run,omitempty"`
	Args      []string `json:"args,omitempty"`
	URL       string   `json:"url,omitempty"`
	TokenFile string   `json:"token_file,omitempty"`
	TokenEnv  string   `json:"token_env,omitempty"`
	// Timeout bounds one attempt, besides the wait for connections to end.
	Timeout Duration `json:"timeout_seconds"`
}

// proves reports whether the fencer's confirmation shows that writes have ended.
// An emptied security group leaves open connections as they are.
func (f Fencer) proves() bool { return f.Driver != FencerSecurityGroup || f.ConnectionLifetime > 0 }

// CallsAWS reports whether the fencer needs the API of the region that is left.
func (f Fencer) CallsAWS() bool { return f.Driver == FencerEC2 || f.Driver == FencerSecurityGroup }

// HasProvingFencer reports whether the fencers alone can show that writes have ended.
func (s Service) HasProvingFencer() bool { return slices.ContainsFunc(s.Fencers, Fencer.proves) }

// Places gives the region of each place where the primary can be: a node or, with no agents, a region.
func (s Service) Places() map[string]RegionName {
	places := map[string]RegionName{}
	for name, node := range s.Nodes() {
		places[string(name)] = node.Region
	}
	if !s.Engine().HasAgents {
		for _, region := range s.Regions() {
			places[string(region)] = region
		}
	}
	return places
}
