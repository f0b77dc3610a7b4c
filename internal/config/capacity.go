package config

import "github.com/failoverd/failoverd/internal/core/model"

func (d *decoder) capacity(f field, s model.Service) model.Capacity {
	o := f.object()
	c := model.Capacity{Timeout: o.optional("timeout").duration(), Headroom: o.optional("headroom").hook()}
	c.Driver = chosen[model.CapacityDriver](o.required("driver"))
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
		c.Ready, c.LowersHome = o.optional("ready").percentage(), o.optional("standby").present()
	}
	o.refuseUnused("the "+string(c.Driver)+" driver", string(c.Driver))
	decodeCounts(&c, o)
	return c
}

func decodeCounts(c *model.Capacity, o object) {
	problems, active, least := len(o.report.Problems), o.required("active"), o.optional("at_least")
	c.Standby, c.LikeHome = o.optional("standby").count(), active.present() && active.node.Text == "home"
	limit, hooked := "active", c.Driver == model.DriverCommand || c.Driver == model.DriverWebhook
	switch {
	case hooked && c.LikeHome:
		active.expected("a whole number, since the %s driver cannot say what a region runs", c.Driver)
	case hooked:
		c.Active = active.count()
	case c.LikeHome && least.present():
		limit, c.Active = "at_least", least.count()
	case c.LikeHome:
		c.Active = max(1, c.Standby)
	default:
		o.refuse("an active that is a number", "at_least")
		c.Active = active.countOr("home, or ")
	}
	if c.Standby > c.Active && len(o.report.Problems) == problems && active.present() {
		o.optional("standby").expected("no more than %s, which is %d", limit, c.Active)
	}
}
