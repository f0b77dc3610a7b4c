package policy

import (
	"fmt"
	"maps"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// probeWarnings gives the error of each probe that fails, in the words of the first server that has one.
func (v View) probeWarnings() (warnings []string) {
	failing := map[string][]model.MemberName{}
	for _, server := range slices.Sorted(maps.Keys(v.Votes)) {
		for target := range v.Votes[server].Failures {
			failing[target] = append(failing[target], server)
		}
	}
	for _, target := range slices.Sorted(maps.Keys(failing)) {
		servers := failing[target]
		warnings = append(warnings, fmt.Sprintf("the probes of %s fail from %s: %s", target, state.List(servers), v.Votes[servers[0]].Failures[target]))
	}
	return warnings
}

// overrideAlerts tell of the settings that agents have put back.
func (v View) overrideAlerts() (alerts []state.Alert) {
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
