package config

import "time"

// CapacityDriver says how a region is scaled.
type CapacityDriver string

// The capacity drivers.
const (
	DriverCommand CapacityDriver = "command"
	DriverWebhook CapacityDriver = "webhook"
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
}

const maxCapacity = 1_000_000

func decodeCapacity(f field) Capacity {
	o := f.object("driver", "run", "url", "token_file", "token_env", "active", "standby", "timeout", "headroom")
	problems := len(f.report.problems)
	c := Capacity{Active: o.required("active").count(maxCapacity), Standby: o.optional("standby").count(maxCapacity)}
	if c.Standby > c.Active && len(f.report.problems) == problems && o.optional("active").present() {
		o.optional("standby").expected("no more than active, which is %d", c.Active)
	}
	c.Timeout = o.optional("timeout").duration(5*time.Minute, time.Second, day)
	if driver := o.required("driver"); driver.present() {
		c.Driver = oneOf(driver, DriverCommand, DriverWebhook)
	}
	var unused []string
	switch c.Driver {
	case DriverCommand:
		c.Run = o.required("run").hook()
		unused = []string{"url", "token_file", "token_env"}
	case DriverWebhook:
		c.URL = o.required("url").url()
		c.TokenFile, c.TokenEnv = decodeSecret(o, "token")
		unused = []string{"run"}
	}
	o.refuse("the "+string(c.Driver)+" driver", unused...)
	c.Headroom = o.optional("headroom").hook()
	return c
}
