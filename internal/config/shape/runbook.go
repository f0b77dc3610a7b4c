package shape

import (
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/runbooks"
)

var runbookShape = keysOf(k("steps", List{Step}, needed, "1 to 100, with a `promote` and a `dns` step among them."))

var (
	checkKinds = runbooks.Kinds(func(kind runbooks.Traits) bool { return kind.Checks })
	undoKinds  = runbooks.Kinds(func(kind runbooks.Traits) bool { return kind.Undoes })
	stepKinds  = runbooks.Kinds(func(kind runbooks.Traits) bool { return !kind.Internal })
)

// Step is one step of a runbook.
var Step = actionShape("A step", stepKinds,
	k("id", aName, says("its kind"), "Its name in the runbook."),
	k("needs", List{aName}, says("the step above"), "The steps that come first. `[]` starts at once."),
	k("on_failure", choice(runbooks.Stop, runbooks.Continue, runbooks.Abort), Default("stop"), "`stop`: the steps that need it do not "+
		"start, and the run fails once the others have ended. `abort`: it fails at once. `continue`: it goes on."),
	k("undo", actionShape("An undo", undoKinds, retriesKey), None, "What takes this step back."),
	k("harmless", Flag{}, Default("false"), "Lets a step of your own, and its undo, run before an [approval](runbooks.md#approval)."),
	retriesKey,
)

var checkShape = actionShape("A check", checkKinds, k("name", aName, needed, "Its name among the checks."))

var retriesKey = k("retries", Count{runbooks.MaxAttempts - 1},
	says("`%v` for `http`, `sql` and `command`, else `%v`", CheckRetries, runbooks.MaxAttempts-1),
	"Further attempts, each after a random wait of at most 2 s. Not for `approval` or `wait`.")

// actionShape is something of one of the given kinds, with the keys that those kinds have.
func actionShape(title string, kinds []runbooks.Kind, own ...Key) Section {
	all := choice(kinds...)
	keys := slices.Concat([]Key{k("kind", all, needed, "[What it does](runbooks.md#kinds).")}, own, []Key{
		k("deadline", Within("1s", "7d"), says("by kind, as `runbook show` prints it"),
			"The time for all its attempts. Not for `approval` or `wait`."),
	})
	for _, key := range actionKeys {
		if key.Only = slices.DeleteFunc(slices.Clone(key.Only),
			func(kind string) bool { return !slices.Contains(all, kind) }); len(key.Only) > 0 {
			keys = append(keys, key)
		}
	}
	return Section{Title: title, By: "kind", Keys: keys}
}

var actionKeys = slices.Concat([]Key{
	k("message", aText, says("required for `notify`"), "What people are told.", "approval", "notify"),
	k("timeout", Within("1s", "30d"), None, "How long it is waited for.", "approval"),
	k("on_timeout", choice("abort", "approve"), Default("abort"), "What happens then.", "approval"),
	k("for", Within("1ms", "30d"), needed, "How long.", "wait"),
	k("url", everywhere(aURL), needed, "What is requested.", "http"),
	k("method", choice("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"), Default("GET"), "The request's method.", "http"),
	k("body", aText, None, "The request's body.", "http"),
	k("status", Count{599}, says("any 2xx"), "The answer that is a success.", "http"),
}, secretKeys("token", "A bearer token.", "http"), []Key{
	k("sql", aText, needed, "Statements, run as the superuser on the primary.", "sql"),
	k("database", aText, Default("postgres"), "Where to run them.", "sql"),
	k("run", aHook, needed, "What is run.", "command"),
	k("args", List{aText}, None, "Its arguments.", "command"),
	k("to", List{aName}, says("all"), "The channels.", "notify"),
	k("service", aName, needed, "The other service to move.", "runbook"),
	k("runbook", aName, says("its own"), "The runbook that moves it.", "runbook"),
})

var drillShape = Section{Title: "A drill", By: "kind", Keys: []Key{
	k("service", aName, needed, "The service that it tries."),
	k("kind", choice(model.Rehearsal, model.SwitchoverDrill, model.GameDay, model.RebuildDrill), Default("rehearsal"), "Its depth."),
	k("to", aName, says("as the service would choose"), "A region or a node.", "rehearsal", "switchover"),
	k("runbook", aName, says("the service's own"), "The runbook to try.", "rehearsal", "switchover"),
	k("schedule", aSchedule, None, "When it runs. One that cannot start within five minutes is skipped, with an event."),
	k("time_zone", aTimeZone, Default("UTC"), "The zone of that schedule."),
	k("steady", steadyShape, None, "What must hold before anything is touched."),
	k("expect", expectShape, None, "The worst that a client should see.", "switchover", "game-day", "rebuild"),
	k("through", throughShape, None, "Has its client [write through a proxy](drills.md#through-the-proxy).", "switchover", "game-day"),
	k("fault", faultShape, needed, "[What it breaks](drills.md#faults).", "game-day"),
	k("abort", abortShape, None, "[When it gives up](drills.md#aborting).", "switchover", "game-day"),
	k("accept_data_loss", Flag{}, Default("false"), "Consents in advance, which a schedule needs.", "game-day"),
}}

var throughShape = Section{Either: []string{"password_file", "password_env"}, Keys: append([]Key{
	k("address", anAddress, needed, "Where the servers reach a proxy's listener for the service's primary."),
	k("user", aText, needed, "A role of yours that is a member of `"+model.ProbeRole+"`."),
}, secretKeys("password", "The role's password.")...)}

var steadyShape = keysOf(
	k("for", Within("100ms", "1h"), Default("2s"), "How long the client must see no error."),
	k("checks", List{checkShape}, None, "What else must hold."),
)

var expectShape = keysOf(
	k("rto", Within("0s", "365d"), says("the service's; for a rebuild, its backups'"), "The longest outage."),
	k("rpo", Within("0s", "365d"), says("the service's; for a rebuild, its backups'"), "The span of the lost writes."),
	k("error_rate", percent(0, 100), Default("100%"), "The share of the drill's time in which the client may fail."),
)

var abortShape = keysOf(k("burn_rate", Count{1_000_000}, Default("10"),
	"How many times faster than the objective allows the error budget may burn."))

var aFault = choice(model.FaultKill, model.FaultFreeze, model.FaultIsolate, model.FaultKillLeader, model.FaultLatency,
	model.FaultCut, model.FaultCommand)

var faultShape = Section{By: "kind", Keys: []Key{
	k("kind", aFault, needed, "One that is in the service's `allow_faults`."),
	k("duration", Within("1s", "1h"), says("`%v`; `%v` for `kill-leader`", UsualFault, LeaderFault),
		quoting("When it ends at the latest. For `kill-leader`, at most `%v`.", LongestLeaderFault)),
	k("toxiproxy", aURL, needed, "Toxiproxy's API.", "latency", "cut"),
	k("proxy", like(proxyPattern), needed, "One of its proxies.", "latency", "cut"),
	k("latency", Within("1ms", "1m"), needed, "The delay.", "latency"),
	k("run", aHook, needed, "Is run with `start`, and later with `stop`.", "command"),
	k("args", List{aText}, None, "Its further arguments.", "command"),
}}
