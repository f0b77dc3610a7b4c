package model

// DNSRecord is a DNS name that follows the service. It names either the primary
// database's host or one host for each region.
type DNSRecord struct {
	Name    DomainName          `json:"name"`
	TTL     Duration            `json:"ttl_seconds"`
	Primary bool                `json:"primary,omitempty"`
	Targets map[RegionName]Host `json:"targets,omitempty"`
	// Weights, if set, spread the answers over all the regions that are well.
	Weights map[RegionName]int `json:"weights,omitempty"`
	// Alias, if set, has the hosted zone of each target, whose addresses Route 53 then answers.
	Alias map[RegionName]HostedZone `json:"alias,omitempty"`
	// HealthChecks, if set, has for each of two regions where Route 53 reaches a server's health listener.
	HealthChecks map[RegionName]Address `json:"health_checks,omitempty"`
	// TakeOver lets failoverd replace addresses that somebody else has given the name.
	TakeOver bool `json:"take_over,omitempty"`
}
