package config

import (
	"strconv"
	"time"
)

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

const maxCapacity = 1_000_000

func (d *decoder) capacity(f field, s Service) Capacity {
	o := f.shaped(capacityShape)
	c := Capacity{Timeout: o.optional("timeout").duration(5*time.Minute, time.Second, day), Headroom: o.optional("headroom").hook()}
	if driver := o.required("driver"); driver.present() {
		c.Driver = oneOf(driver, DriverCommand, DriverWebhook, DriverASG, DriverECS, DriverKubernetes)
	}
	switch c.Driver {
	case "":
		return c
	case DriverCommand:
		c.Run = o.required("run").hook()
	case DriverWebhook:
		c.URL = o.required("url").url()
		c.TokenFile, c.TokenEnv = decodeSecret(o, "token")
	case DriverASG, DriverECS, DriverKubernetes:
		c.Workloads = d.workloads(o, c.Driver, s)
		c.Ready, c.LowersHome = o.optional("ready").percentage(100, 1, 100), o.optional("standby").present()
	}
	o.refuse("the "+string(c.Driver)+" driver", capacityShape.unusedBy(string(c.Driver))...)
	c.decodeCounts(o)
	return c
}

func (c *Capacity) decodeCounts(o object) {
	problems, active, least := len(o.report.problems), o.required("active"), o.optional("at_least")
	c.Standby, c.LikeHome = o.optional("standby").count(maxCapacity), active.present() && active.node.text == "home"
	limit, hooked := "active", c.Driver == DriverCommand || c.Driver == DriverWebhook
	switch {
	case hooked && c.LikeHome:
		active.expected("a whole number, since the %s driver cannot say what a region runs", c.Driver)
	case hooked:
		c.Active = active.count(maxCapacity)
	case c.LikeHome && least.present():
		limit, c.Active = "at_least", least.count(maxCapacity)
	case c.LikeHome:
		c.Active = max(1, c.Standby)
	default:
		o.refuse("an active that is a number", "at_least")
		c.Active = read(active, "home, or a whole number from 0 to "+strconv.Itoa(maxCapacity), func(text string) (int, bool) {
			n, err := strconv.Atoi(text)
			return n, err == nil && n >= 0 && n <= maxCapacity
		})
	}
	if c.Standby > c.Active && len(o.report.problems) == problems && active.present() {
		o.optional("standby").expected("no more than %s, which is %d", limit, c.Active)
	}
}
