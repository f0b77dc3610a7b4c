package model

// CapacityDriver says how a region is scaled.
type CapacityDriver string

// The capacity drivers.
const (
	DriverCommand    CapacityDriver = "command"
	DriverWebhook    CapacityDriver = "webhook"
	DriverASG        CapacityDriver = "asg"
	DriverECS        CapacityDriver = "ecs"
	DriverKubernetes CapacityDriver = "kubernetes"
)

// Capacity is something that is scaled up in the region that takes over.
type Capacity struct {
	Driver CapacityDriver `json:"driver"`
	// Run names an executable in each server's hooks directory.
	Run string `json:"run,omitempty"`
	URL string `json:"url,omitempty"`
	// TokenFile or TokenEnv names where each server finds the webhook's bearer token.
	TokenFile string   `json:"token_file,omitempty"`
	TokenEnv  string   `json:"token_env,omitempty"`
	Active    int      `json:"active"`
	Standby   int      `json:"standby"`
	Timeout   Duration `json:"timeout_seconds"`
	// Headroom names a hook that prints the most that a region could run.
	Headroom string `json:"headroom,omitempty"`

	// Workloads has one for each region of the service, if the driver is native.
	Workloads map[RegionName]Workload `json:"regions,omitempty"`
	// LikeHome asks for what the home region last ran, if that is more than Active.
	LikeHome bool `json:"like_home,omitempty"`
	// Ready is the percentage of the count at which a run goes on.
	Ready float64 `json:"ready,omitempty"`
	// LowersHome says that a switchover leaves the home region at Standby.
	LowersHome bool `json:"lowers_home,omitempty"`
}

// Native reports whether failoverd reads and sets the size itself, with no hook or webhook.
func (c Capacity) Native() bool { return len(c.Workloads) > 0 }
