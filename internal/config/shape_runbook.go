package config

import (
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/runbooks"
)

var runbookShape = keysOf(k("steps", listForm{stepShape}, needed, "1 to 100, with a `promote` and a `dns` step among them."))

var (
	checkKinds = runbooks.Kinds(func(kind runbooks.Traits) bool { return kind.Checks })
	undoKinds  = runbooks.Kinds(func(kind runbooks.Traits) bool { return kind.Undoes })
	stepKinds  = runbooks.Kinds(func(kind runbooks.Traits) bool { return !kind.Internal })
)

var stepShape = actionShape("A step", stepKinds,
	k("id", aName, says("its kind"), "Its name in the runbook."),
	k("needs", listForm{aName}, says("the step above"), "The steps that come first. `[]` starts at once."),
	k("on_failure", choice(runbooks.Stop, runbooks.Continue, runbooks.Abort), is("stop"), "`stop`: the steps that need it do not start, and the run fails once the others have ended. `abort`: it fails at once. `continue`: it goes on."),
	k("undo", actionShape("An undo", undoKinds, retriesKey), none, "What takes this step back."),
	k("harmless", flagForm{}, is("false"), "Lets a step of your own, and its undo, run before an [approval](runbooks.md#approval)."),
	retriesKey,
)

var checkShape = actionShape("A check", checkKinds, k("name", aName, needed, "Its name among the checks."))

var retriesKey = k("retries", countForm{runbooks.MaxAttempts - 1}, says("`2` for `http`, `sql` and `command`, else `99`"),
	"Further attempts, each after a random wait of at most 2 s. Not for `approval` or `wait`.")

// actionShape is something of one of the given kinds, with the keys that those kinds have.
func actionShape(title string, kinds []runbooks.Kind, own ...key) section {
	all := choice(kinds...)
	keys := slices.Concat([]key{k("kind", all, needed, "[What it does](runbooks.md#kinds).")}, own, []key{
		k("deadline", within("1s", "7d"), says("by kind, as `runbook show` prints it"), "The time for all its attempts. Not for `approval` or `wait`."),
	})
	for _, key := range actionKeys {
		if key.only = slices.DeleteFunc(slices.Clone(key.only), func(kind string) bool { return !slices.Contains(all, kind) }); len(key.only) > 0 {
			keys = append(keys, key)
		}
	}
	return section{title: title, by: "kind", keys: keys}
}

var actionKeys = slices.Concat([]key{
	k("message", aText, says("required for `notify`"), "What people are told.", "approval", "notify"),
	k("timeout", within("1s", "30d"), none, "How long it is waited for.", "approval"),
	k("on_timeout", choice("abort", "approve"), is("abort"), "What happens then.", "approval"),
	k("for", within("1ms", "30d"), needed, "How long.", "wait"),
	k("url", everywhere(aURL), needed, "What is requested.", "http"),
	k("method", choice("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"), is("GET"), "The request's method.", "http"),
	k("body", aText, none, "The request's body.", "http"),
	k("status", countForm{599}, says("any 2xx"), "The answer that is a success.", "http"),
}, secretKeys("token", "A bearer token.", "http"), []key{
	k("sql", aText, needed, "Statements, run as the superuser on the primary.", "sql"),
	k("database", aText, is("postgres"), "Where to run them.", "sql"),
	k("run", aHook, needed, "What is run.", "command"),
	k("args", listForm{aText}, none, "Its arguments.", "command"),
	k("to", listForm{aName}, says("all"), "The channels.", "notify"),
	k("service", aName, needed, "The other service to move.", "runbook"),
	k("runbook", aName, says("its own"), "The runbook that moves it.", "runbook"),
})

var drillShape = section{title: "A drill", by: "kind", keys: []key{
	k("service", aName, needed, "The service that it tries."),
	k("kind", choice(model.Rehearsal, model.SwitchoverDrill, model.GameDay, model.RebuildDrill), is("rehearsal"), "Its depth."),
	k("to", aName, says("as the service would choose"), "A region or a node.", "rehearsal", "switchover"),
	k("runbook", aName, says("the service's own"), "The runbook to try.", "rehearsal", "switchover"),
	k("schedule", aSchedule, none, "When it runs. One that cannot start within five minutes is skipped, with an event."),
	k("time_zone", aTimeZone, is("UTC"), "The zone of that schedule."),
	k("steady", steadyShape, none, "What must hold before anything is touched."),
	k("expect", expectShape, none, "The worst that a client should see.", "switchover", "game-day", "rebuild"),
	k("fault", faultShape, needed, "[What it breaks](drills.md#faults).", "game-day"),
	k("abort", abortShape, none, "[When it gives up](drills.md#aborting).", "switchover", "game-day"),
	k("accept_data_loss", flagForm{}, is("false"), "Consents in advance, which a schedule needs.", "game-day"),
}}

var steadyShape = keysOf(
	k("for", within("100ms", "1h"), is("2s"), "How long the client must see no error."),
	k("checks", listForm{checkShape}, none, "What else must hold."),
)

var expectShape = keysOf(
	k("rto", within("0s", "365d"), says("the service's; for a rebuild, its backups'"), "The longest outage."),
	k("rpo", within("0s", "365d"), says("the service's; for a rebuild, its backups'"), "The span of the lost writes."),
	k("error_rate", percent(0, 100), is("100%"), "The share of the drill's time in which the client may fail."),
)

var abortShape = keysOf(k("burn_rate", countForm{1_000_000}, is("10"), "How many times faster than the objective allows the error budget may burn."))

var aFault = choice(model.FaultKill, model.FaultFreeze, model.FaultIsolate, model.FaultKillLeader, model.FaultLatency, model.FaultCut, model.FaultCommand)

var faultShape = section{by: "kind", keys: []key{
	k("kind", aFault, needed, "One that is in the service's `allow_faults`."),
	k("duration", within("1s", "1h"), says("`1m`; `10s` for `kill-leader`"), "When it ends at the latest. For `kill-leader`, at most `30s`."),
	k("toxiproxy", aURL, needed, "Toxiproxy's API.", "latency", "cut"),
	k("proxy", like(proxyPattern), needed, "One of its proxies.", "latency", "cut"),
	k("latency", within("1ms", "1m"), needed, "The delay.", "latency"),
	k("run", aHook, needed, "Is run with `start`, and later with `stop`.", "command"),
	k("args", listForm{aText}, none, "Its further arguments.", "command"),
}}
