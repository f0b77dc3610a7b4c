package config

import (
	"strconv"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

const maxCapacity = 1_000_000

func (d *decoder) capacity(f field, s model.Service) model.Capacity {
	o := f.shaped(capacityShape)
	c := model.Capacity{Timeout: o.optional("timeout").duration(5*time.Minute, time.Second, model.OneDay), Headroom: o.optional("headroom").hook()}
	if driver := o.required("driver"); driver.present() {
		c.Driver = oneOf(driver, model.DriverCommand, model.DriverWebhook, model.DriverASG, model.DriverECS, model.DriverKubernetes)
	}
	switch c.Driver {
	case "":
		return c
	case model.DriverCommand:
		c.Run = o.required("run").hook()
	case model.DriverWebhook:
		c.URL = o.required("url").url()
		c.TokenFile, c.TokenEnv = decodeSecret(o, "token")
	case model.DriverASG, model.DriverECS, model.DriverKubernetes:
		c.Workloads = d.workloads(o, c.Driver, s)
		c.Ready, c.LowersHome = o.optional("ready").percentage(100, 1, 100), o.optional("standby").present()
	}
	o.refuse("the "+string(c.Driver)+" driver", capacityShape.unusedBy(string(c.Driver))...)
	decodeCounts(&c, o)
	return c
}

func decodeCounts(c *model.Capacity, o object) {
	problems, active, least := len(o.report.problems), o.required("active"), o.optional("at_least")
	c.Standby, c.LikeHome = o.optional("standby").count(maxCapacity), active.present() && active.node.text == "home"
	limit, hooked := "active", c.Driver == model.DriverCommand || c.Driver == model.DriverWebhook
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
