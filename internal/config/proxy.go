package config

import (
	"github.com/failoverd/failoverd/internal/core/model"
)

func (d *decoder) proxy(f field) model.Proxy {
	o := f.object()
	hold, listen := o.optional("hold"), o.required("listen")
	proxy := model.Proxy{
		Region:      d.region(o.required("region")),
		Hold:        hold.duration(),
		MaxSessions: clientLimit(o.optional("max_sessions")),
		MaxWaiting:  clientLimit(o.optional("max_waiting")),
	}
	if listen.empty() {
		listen.errorf("is empty; expected at least one address")
	}
	var bound sockets
	proxy.Listen = each(listen, func(item field) model.Listener { return d.proxyListener(item, &bound) })
	proxy.Health = bound.take(o.optional("health"))
	if tls := o.optional("tls"); tls.present() {
		pair := tls.object()
		proxy.CertFile, proxy.KeyFile = pair.required("cert").file(), pair.required("key").file()
	}
	d.checkHold(hold, proxy)
	return proxy
}

func clientLimit(f field) int {
	problems := len(f.report.Problems)
	limit := f.count()
	if limit == 0 && len(f.report.Problems) == problems {
		f.expected("at least 1, since no client could connect")
	}
	return limit
}

func (d *decoder) proxyListener(f field, bound *sockets) model.Listener {
	o := f.object()
	service, lag := o.required("service"), o.optional("max_lag")
	listener := model.Listener{Address: bound.take(o.required("address")), Service: d.serviceName(service)}
	if spec, known := d.topology.Services[listener.Service]; known && spec.Database == nil && !d.faultyServices[listener.Service] {
		service.expected("a service with database.nodes, since a proxy serves only PostgreSQL that runs under agents")
	}
	switch target := chosen[string](o.optional("target")); {
	case target == "replica":
		listener.Replica, listener.MaxLag = true, lag.durationOr(model.DefaultMaxLag)
	case target != "" && lag.present() && !o.excuses("target"):
		lag.errorf("is set, but the listener leads to the primary; expected it only with target: replica")
	}
	return listener
}

// checkHold keeps a session that is held at the start of a drain from timing out before the move has begun.
func (d *decoder) checkHold(hold field, proxy model.Proxy) {
	for _, name := range d.topology.ServiceNames() {
		drain := d.topology.Services[name].Failover.DrainTime()
		if proxy.Serves(name) && !d.faultyServices[name] && proxy.Hold != 0 && proxy.Hold.Std() <= drain {
			hold.errorf("is %s; expected more than services.%s.failover.drain, which is %s, since clients are held for all of a drain",
				model.FormatDuration(proxy.Hold.Std()), name, model.FormatDuration(drain))
		}
	}
}

// sockets are the addresses of one proxy. Nothing says on which hosts its copies run, so they are compared with no other member's.
type sockets []socket

type socket struct {
	address model.Address
	by      field
}

// take reads an address, and reports it if one process could not listen on it beside those before it.
func (s *sockets) take(f field) model.Address {
	address := f.listener()
	if address == "" {
		return ""
	}
	for _, first := range *s {
		overlaps := first.address.Host() == address.Host() || first.address.Host().IsWildcard() || address.Host().IsWildcard()
		if overlaps && first.address.Port() == address.Port() {
			f.errorf("is %s, which %s on line %d already takes; expected %s", f.node.Describe(), first.by.path, first.by.line, ownAddress)
			return address
		}
	}
	*s = append(*s, socket{address, f})
	return address
}
