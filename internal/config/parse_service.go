package config

import (
	"cmp"
	"regexp"
	"time"
)

func (d *decoder) service(f field) Service {
	o := f.object("home", "strategy", "objectives", "residency", "failover", "database", "probes", "records", "capacity", "backup")
	home := o.required("home")
	s := Service{
		Home:     d.region(home),
		Strategy: oneOf(o.optional("strategy"), WarmStandby, PilotLight),
		Failover: decodeFailover(o.optional("failover")),
	}
	for _, item := range o.optional("residency").list() {
		if label := item.jurisdiction(); label != "" {
			s.Residency = append(s.Residency, label)
		}
	}
	if database := o.optional("database"); database.present() {
		s.Database = d.database(database, s)
		checkHomeHasNode(home, s)
	} else {
		d.checkResidency(home, s, s.Home)
	}
	s.Objectives = decodeObjectives(o.optional("objectives"), s)
	for _, item := range o.optional("probes").list() {
		s.Probes = append(s.Probes, d.probe(item))
	}
	records := o.optional("records").list()
	for _, item := range records {
		s.Records = append(s.Records, d.record(item, s))
	}
	checkRecordsCoverRegions(records, s)
	for _, item := range o.optional("capacity").list() {
		s.Capacity = append(s.Capacity, decodeCapacity(item))
	}
	if backup := o.optional("backup"); backup.present() && s.Database != nil {
		s.Backup = d.backup(backup, s)
	} else if backup.present() && !o.excuses("database") {
		backup.errorf("is set, but the service has no database to back up")
	}
	return s
}

func decodeFailover(f field) Failover {
	o := f.object("mode", "lease", "cooldown", "restart_budget", "slow_after", "leave_after")
	mode := oneOf(o.optional("mode"), Manual, Automatic)
	// With nobody to fail over at once, a short lease would only stop writes sooner.
	lease := 5 * time.Second
	if mode == Manual {
		lease = 30 * time.Second
	}
	return Failover{
		Mode:          mode,
		Lease:         o.optional("lease").duration(lease, 2*time.Second, 10*time.Minute),
		Cooldown:      o.optional("cooldown").duration(15*time.Minute, 0, 30*day),
		RestartBudget: o.optional("restart_budget").duration(30*time.Second, time.Second, day),
		SlowAfter:     o.optional("slow_after").duration(time.Second, time.Millisecond, time.Minute),
		LeaveAfter:    o.optional("leave_after").duration(0, time.Second, day),
	}
}

func decodeObjectives(f field, s Service) Objectives {
	o := f.object("rto", "rpo")
	rpo, lease := o.optional("rpo"), s.Failover.Lease
	leastRPO := time.Second
	if s.Durability() == SyncStrict {
		leastRPO = 0
	}
	objectives := Objectives{
		RTO: o.optional("rto").duration(5*time.Minute, time.Second, 365*day),
		RPO: rpo.duration(max(time.Minute, 2*lease.Std()), leastRPO, 365*day),
	}
	if s.Durability() == Async && objectives.RPO != 0 && objectives.RPO <= lease {
		rpo.expected("more than the lease of %s, since a primary that is cut off may take writes for that long", formatDuration(lease.Std()))
	}
	return objectives
}

func (d *decoder) checkResidency(f field, s Service, name RegionName) {
	if region := d.topology.Regions[name]; name != "" && !s.Allows(region) {
		f.errorf("is %s, whose jurisdiction is %s; expected a region within the service's residency: %s",
			f.node.describe(), cmp.Or(region.Jurisdiction, "not set"), choices(s.Residency))
	}
}

func checkHomeHasNode(home field, s Service) {
	for _, node := range s.Nodes() {
		if node.Region == s.Home || node.Region == "" {
			return
		}
	}
	if s.Home != "" && len(s.Nodes()) > 0 {
		home.expected("a region that has one of the service's database nodes")
	}
}

// perRegion reads a mapping from regions to values.
func perRegion[T any](d *decoder, f field, value func(field) T) map[RegionName]T {
	if f.empty() {
		f.errorf("is empty; expected a value for at least one region")
	}
	var values map[RegionName]T
	for _, p := range f.pairs() {
		put(&values, d.region(p.key), value(p.value))
	}
	return values
}

func (d *decoder) probe(f field) Probe {
	o := f.object("http", "tcp", "ca_file")
	http, tcp := o.either("http", "tcp")
	caFile := o.optional("ca_file")
	if caFile.present() && tcp.present() && !http.present() {
		caFile.errorf("is set on a tcp probe; expected it only with http")
	}
	return Probe{HTTP: perRegion(d, http, field.url), TCP: perRegion(d, tcp, field.address), CAFile: caFile.file()}
}

var (
	hookPattern = regexp.MustCompile(`^\w[\w.-]{0,99}$`)
	envPattern  = regexp.MustCompile(`^[A-Za-z_]\w{0,99}$`)
)

const maxCapacity = 1_000_000

func decodeCapacity(f field) Capacity {
	o := f.object("driver", "run", "url", "token_file", "token_env", "active", "standby", "timeout")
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
		c.Run = o.required("run").matching(hookPattern, "the name of a file in the server's hooks directory, with no path or arguments")
		unused = []string{"url", "token_file", "token_env"}
	case DriverWebhook:
		c.URL = o.required("url").url()
		c.TokenFile = o.optional("token_file").file()
		c.TokenEnv = o.optional("token_env").matching(envPattern, "the name of an environment variable")
		if c.TokenFile != "" && c.TokenEnv != "" {
			o.errorf(`has both "token_file" and "token_env"; expected at most one of them`)
		}
		unused = []string{"run"}
	}
	for _, key := range unused {
		if extra := o.optional(key); extra.present() {
			extra.errorf("is set, but the %s driver does not use it", c.Driver)
		}
	}
	return c
}
