package monitor

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
)

func alert(key, detail string) state.Alert {
	return state.Alert{Key: key, Message: key + ": " + detail}
}

// ChangedAlerts returns the command that records alerts that have begun or ended, and what is unprotected, or nil.
func ChangedAlerts(v policy.View) commands.Command {
	alerts, complete := engineOf(v).alerts(v)
	// Silence does not mean that all is well.
	if !complete && len(alerts) <= len(v.Alerts) {
		return nil
	}
	unprotected := v.Unprotected()
	if slices.EqualFunc(alerts, v.Alerts, func(alert state.Alert, key string) bool { return alert.Key == key }) &&
		reflect.DeepEqual(unprotected, v.Service.Unprotected) {
		return nil
	}
	return commands.SetAlerts{Service: v.Name, Alerts: alerts, Unprotected: unprotected}
}

// overrideAlerts tell of the settings that agents have put back.
func overrideAlerts(v policy.View) (alerts []state.Alert) {
	for _, node := range v.Spec.NodeNames() {
		overrides := v.Reports[node].Overrides
		for at, override := range overrides {
			if at == 0 || overrides[at-1].Setting != override.Setting {
				alerts = append(alerts, alert(fmt.Sprintf("somebody overrides %s on %s", override.Setting, node),
					fmt.Sprintf("it was set in %s, and failoverd has put its own value back", override.File)))
			}
		}
	}
	return alerts
}

func slotAlerts(v policy.View) (alerts []state.Alert) {
	for _, slot := range v.Reports[v.Holder].Slots {
		if slot.Logical && !slot.Failover && len(v.Standbys()) > 0 {
			alerts = append(alerts, alert(fmt.Sprintf("the logical slot %s would not survive a failover", slot.Name),
				"that needs PostgreSQL 17 and a slot made with failover; failoverd never makes it again"))
		}
	}
	for _, node := range v.Standbys() {
		for _, slot := range v.Reports[node].Slots {
			if !slot.Active && !slot.Synced && !slot.Failover {
				alerts = append(alerts, alert(fmt.Sprintf("the slot %s on the standby %s is not in use", slot.Name, node),
					"it holds WAL there; drop it if it is left from the node's time as the primary"))
			}
		}
	}
	return alerts
}

func durabilityAlerts(v policy.View) (alerts []state.Alert) {
	if names := v.Unprotected().Asynchronous; names.Count > 0 {
		alerts = append(alerts, alert("some commits do not wait for the standby",
			fmt.Sprintf("a failover can lose the last ones of %s; to protect them, set their synchronous_commit to on", names)))
	}
	if names := v.UnsafeSettings(); names.Count > 0 {
		alerts = append(alerts, alert("a crash of a host could lose commits or damage data", fmt.Sprintf("PostgreSQL runs with %s", names)))
	}
	return alerts
}
