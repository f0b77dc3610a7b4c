package shape

import (
	"fmt"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Service is one service.
var Service = Section{Title: "A service", Keys: []Key{
	k("home", aName, needed, "The region in which it starts. With a database, a node must be there."),
	k("class", aName, None, "Where its other defaults come from."),
	k("strategy", choice(model.WarmStandby, model.PilotLight, model.BackupRestore, model.ActiveActive), Default("warm-standby"),
		"[How much runs](strategies.md) in the regions that wait."),
	k("objectives", objectivesShape, None, quoting("With `backup-restore`, the RTO and the RPO are `%v` by default.", RestoreObjective)),
	k("residency", List{aJurisdiction}, says("anywhere"),
		"Jurisdictions. The home, every node, every repository and the node for restore tests must be in one of them."),
	k("failover", failoverShape, None, "When it leaves a region."),
	k("database", Either{databaseShape, ManagedDatabase}, None, "Without one, a service is only DNS and capacity."),
	k("probes", List{probeShape}, None, "Checks of its application. The database is probed without being listed."),
	k("records", List{recordShape}, None, "DNS names that follow it."),
	k("capacity", List{capacityShape}, None, "What to [scale up](capacity.md) in the region that takes over."),
	k("backup", Either{backupShape, ManagedBackup}, None, "Its [backups](backups.md) and restore tests."),
	k("depends_on", List{aName}, None, "The services that an [evacuation](runbooks.md#evacuating-a-region) moves first."),
	k("runbooks", serviceRunbooksShape, None, "Its own [runbooks](runbooks.md)."),
	k("allow_faults", List{aFault}, None, "The [faults](drills.md#faults) that drills may inject."),
	k("readiness", readinessShape, None, "How its [readiness](readiness.md) is judged."),
	k("fencers", List{fencerShape}, None, "Up to 8 things that [stop the old primary](fencers.md) from outside."),
}}

var classShape = func() Section {
	class := Section{Title: "A class"}
	for name := range strings.FieldsSeq("objectives strategy durability residency failover runbooks allow_faults readiness") {
		shared, ofService := Service.Find(name)
		if !ofService {
			shared, _ = databaseShape.Find(name)
		}
		class.Keys = append(class.Keys, shared)
	}
	return class
}()

var objectivesShape = keysOf(
	k("rto", Within("1s", "365d"), says("`%v`, or twice the lease if that is more", UsualRTO), "The longest outage that it accepts."),
	k("rpo", Within("0s", "365d"), says("`%v`, or twice the lease if that is more", UsualRPO),
		"The most writing time that a failover may lose. Above the lease with `async`, and `0s` only with `sync-strict`."),
	k("availability", percent(50, 99.99999), Default(fmt.Sprint(model.DefaultAvailability, "%")),
		"What the error budget of drills and reports goes by."),
)

var failoverShape = keysOf(
	k("mode", choice(model.Manual, model.Automatic, model.Approval), Default("manual"),
		"Who starts a failover: a person, the servers, or the servers with a person's [approval](runbooks.md#approval)."),
	k("lease", Within("2s", "10m"), says("`%v` if automatic, else `%v`; `%v` if managed", AutomaticLease, UsualLease, ManagedLease),
		"How long a primary that is cut off may go on writing, and so how long a failover waits."),
	k("cooldown", Within("0s", "30d"), Default("15m"), "How long after one failover the cooldown rule refuses another."),
	k("restart_budget", Within("1s", "1d"), Default("30s"),
		"How long a primary on a healthy host may keep failing before the service leaves it."),
	k("slow_after", Within("1ms", "1m"), Default("1s"),
		"How long a probe may take before it counts as slow. Its round trips, of up to 400 ms each, are not counted."),
	k("leave_after", Within("1s", "1d"), says("never"), "How long a region whose database lives may be slow, or without its application, "+
		"before an automatic service switches over to one that is well."),
	k("drain", Within("10ms", "10m"), says("`%v`", model.DefaultDrain),
		"How long a planned move waits for the transactions that are open in its [proxies](proxy.md). Shorter than their `hold`."),
	k("accept_unlogged_loss", Flag{}, Default("false"),
		"Lets every switchover and drill empty the [unlogged tables](readiness.md#what-a-standby-does-not-protect)."),
	k("approval_timeout", Within("1s", "30d"), None, "In the mode `approval`, how long one is waited for."),
	k("on_timeout", choice("abort", "approve"), Default("abort"), "What happens then."),
)

var serviceRunbooksShape = keysOf(
	k("failover", aName, says("the built-in one"), "For a failover."),
	k("switchover", aName, says("the built-in one"), "For a switchover."),
)

var readinessShape = keysOf(
	k("every", Within("1s", "1d"), Default(model.FormatDuration(model.DefaultReadinessEvery)), "How often the leader looks."),
	k("drill_within", Within("1s", "400d"), Default("100d"), "How old the last drill may be."),
	k("restore_test_within", Within("1s", "400d"), Default("35d"), "How old the last restore test may be."),
	k("checks", List{checkShape}, None, "[Your own](readiness.md#your-own-checks), which must succeed."),
)

var probeShape = Section{Title: "probes", Either: []string{"http", "tcp", "prometheus"}, Keys: append([]Key{
	k("http", byRegion(aURL), None, "What to get."),
	k("tcp", byRegion(anAddress), None, "What to connect to."),
	k("prometheus", byRegion(aURL), None, "Which Prometheus to ask. The keys from `query` on are only for this."),
	k("ca_file", aFile, says("the system's roots"), "A PEM file to trust for HTTPS."),
	k("query", everywhere(aText), says("required"),
		"An instant query. Each server asks it five times a lease, or every 2 s if that is more often."),
	k("below", Number{}, says("this or `above`"), "What every value must be below, or the call fails. NaN is passed over."),
	k("above", Number{}, says("this or `below`"), "What every value must be above."),
	k("no_data", choice(model.NoDataDegraded, model.NoDataDown, model.NoDataUp), Default("degraded"), "What the region is while there is "+
		"no value, also because Prometheus does not answer. With `down`, losing Prometheus can start a failover."),
}, secretKeys("token", "A bearer token.")...)}

var recordShape = Section{Title: "records", Either: []string{"target", "targets"}, Keys: []Key{
	k("name", aDomain, needed, "Within one of the zones, and used once in the cluster."),
	k("ttl", Within("0s", "1d"), says("`%v`; `%v` with `alias`", UsualTTL, AliasTTL), "Whole seconds."),
	k("target", choice("primary"), None, "The host of the primary's `postgres` address. Needs a database."),
	k("targets", byRegion(aHost), None, "A host for every region of the service."),
	k("weights", byRegion(Count{255}), None, "With `targets`, each region's [share](strategies.md#active-active) of the answers."),
	k("alias", byRegion(like(hostedZonePattern)), None, "For [Route 53](dns.md#route-53), the hosted zone of each target."),
	k("health_checks", byRegion(anAddress), None, "For Route 53, where it reaches a server's `health` listener."),
	k("take_over", Flag{}, Default("false"), "Replace a record that [somebody else made](dns.md#whose-records)."),
}}

var capacityShape = Section{Title: "capacity", By: "driver", Keys: slices.Concat([]Key{
	k("driver", choice(model.DriverCommand, model.DriverWebhook, model.DriverASG, model.DriverECS, model.DriverKubernetes), needed,
		"What scales it. The last three are native."),
	k("active", Either{Count{maxCapacity}, choice("home")}, needed,
		"The count for the region that serves. `home`, if native, is what the home region last ran."),
	k("standby", Count{maxCapacity}, says("native: as it is; else `0`"), "Native: the count at which a switchover leaves the home region. "+
		"Others: that of any region after a switchover, or a run that did not use it."),
	k("timeout", Within("1s", "1d"), Default("5m"), "The limit on one attempt."),
	k("headroom", aHook, None, "Prints the most that a region could run, for readiness."),
	k("run", aHook, needed, "What scales it.", "command"),
	k("url", aURL, needed, "What is called.", "webhook"),
}, secretKeys("token", "A bearer token.", "webhook"), []Key{
	k("at_least", Count{maxCapacity}, says("`standby`, or `1`"), "With `active: home`, the least to ask for.", "asg", "ecs", "kubernetes"),
	k("ready", percent(1, 100), Default("100%"), "The share of the count, rounded up, at which the run goes on.",
		"asg", "ecs", "kubernetes"),
	k("group", everywhere(like(scalingGroupPattern)), needed, "The Auto Scaling group.", "asg"),
	k("cluster", everywhere(like(ecsNamePattern)), needed, "The ECS cluster.", "ecs"),
	k("service", everywhere(like(ecsNamePattern)), needed, "The ECS service.", "ecs"),
	k("deployment", everywhere(like(kubeNamePattern)), says("this or `statefulset`"), "The Deployment.", "kubernetes"),
	k("statefulset", everywhere(like(kubeNamePattern)), says("this or `deployment`"), "The StatefulSet.", "kubernetes"),
	k("namespace", everywhere(like(kubeNamePattern)), says("the context's, or the pod's"), "Its namespace.", "kubernetes"),
	k("kubeconfig", everywhere(aFile), None, "Without one, a server in that region calls its cluster from inside.", "kubernetes"),
	k("context", everywhere(aText), says("the current one"), "A context of `kubeconfig`.", "kubernetes"),
})}

var aSecurityGroup = like(groupPattern)

var fencerShape = Section{Title: "fencers", By: "driver", Keys: append([]Key{
	k("driver", choice(model.FencerEC2, model.FencerSecurityGroup, model.FencerCommand, model.FencerWebhook), needed,
		"[How it acts](fencers.md#drivers)."),
	k("timeout", Within("1s", "10m"), Default("2m"), "The limit on one attempt."),
	k("instances", byName(like(instancePattern)), needed, "The id of each node's instance or, with no agents, each region's.", "ec2"),
	k("groups", byName(aSecurityGroup), needed, "The id of each node's group or, with no agents, each region's.", "security-group"),
	k("connection_lifetime", Within("1s", "10m"), None, "Your word that no connection lasts longer. Without it the fencer is no proof.",
		"security-group"),
	k("run", aHook, needed, "Confirms by exiting with 0.", "command"),
	k("args", List{aText}, None, "Its arguments.", "command"),
	k("url", aURL, needed, "Confirms by answering a POST with 200.", "webhook"),
}, secretKeys("token", "A bearer token.", "webhook")...)}

const maxCapacity = 1_000_000
