package render

import (
	"cmp"
	"fmt"
	"io"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// Status writes the cluster's servers, then each service with its proxies.
func Status(w io.Writer, status api.Status) {
	leader := "no leader"
	if status.Leader != "" {
		leader = "leader " + string(status.Leader)
	}
	fmt.Fprintln(w, "cluster", Clean(status.Cluster)+":", Paint(w, Clean(leader)))
	if status.Stale {
		fmt.Fprintf(w, "  this is what %s last knew, and it may be out of date\n", Clean(string(status.AnsweredBy)))
	}
	if status.NeedsRecovery != "" {
		fmt.Fprintln(w, " ", Clean(status.NeedsRecovery))
	}
	if status.Paused {
		fmt.Fprintln(w, "  automation is paused for every service; to end that: drctl resume")
	}
	for _, warning := range status.Warnings {
		fmt.Fprintln(w, " ", Paint(w, "warning")+":", Clean(warning))
	}
	rows := [][]string{{"SERVER", "REGION", "ADDRESS", "STATE"}}
	for _, server := range status.Servers {
		rows = append(rows, []string{string(server.Name), string(server.Region), string(server.Address), serverState(server)})
	}
	section(w, rows)
	if len(status.Services) == 0 && !status.Stale {
		fmt.Fprintln(w, "\nno services yet; to add them: drctl apply -f failoverd.yaml")
	}
	for _, s := range status.Services {
		fmt.Fprintln(w)
		service(w, s)
		proxies(w, status.Proxies, s.Name)
	}
}

func serverState(server api.ServerStatus) string {
	state := "unreachable"
	if server.Up {
		state = "up"
	}
	if !server.Voter {
		state += ", not voting"
	}
	return state
}

// Summary is a service's state and the reason for it, on one line.
func Summary(s summary.ServiceStatus) string {
	return Clean(fmt.Sprintf("%s is %s: %s", s.Name, s.State, s.Reason))
}

func headline(w io.Writer, s summary.ServiceStatus) {
	fmt.Fprintf(w, "%s is %s: %s\n", Clean(string(s.Name)), Paint(w, Clean(string(s.State))), Clean(s.Reason))
	if s.Refusal != nil {
		refusalDetails(w, *s.Refusal)
	}
}

func service(w io.Writer, s summary.ServiceStatus) {
	headline(w, s)
	where := "active in " + cmp.Or(string(s.ActiveRegion), "no region")
	if s.Primary != nil {
		where = "primary " + Place(*s.Primary)
	}
	facts := fmt.Sprintf("%s, epoch %d, %s failover", where, s.Epoch, s.Mode)
	if s.Paused {
		facts += " (paused)"
	}
	if s.Durability.Waits() {
		facts += ", " + string(s.Durability)
	}
	fmt.Fprintln(w, " ", Clean(facts))
	if next := s.Scheduled; next != nil {
		say(w, "  switches over to %s at %s, as %s asked", cmp.Or(next.To, "another region"), Time(next.At), next.By)
	}
	if s.Run != 0 {
		fmt.Fprintf(w, "  see: drctl run show %d\n", s.Run)
	}
	if s.Drill != 0 {
		fmt.Fprintf(w, "  a drill is under way; see: drctl run show %d\n", s.Drill)
	}
	for _, region := range s.Dropped {
		fmt.Fprintf(w, "  its weighted records leave out %s, which is down or evacuated\n", Clean(string(region)))
	}
	if check := s.Readiness; check != nil && len(check.Failing) == 0 {
		fmt.Fprintf(w, "  its readiness checks passed %s ago\n", check.Age)
	}
	if s.Backups != nil {
		backupStatus(w, *s.Backups)
	}
	for _, warning := range s.Warnings {
		fmt.Fprintln(w, " ", Paint(w, "warning")+":", Clean(warning))
	}

	nodes := [][]string{{"NODE", "REGION", "ROLE", "PHASE", "TIMELINE", "LSN", "LAG", "DETAIL"}}
	for _, node := range s.Nodes {
		timeline, lag := "-", "-"
		if node.Timeline != 0 {
			timeline = fmt.Sprint(node.Timeline)
		}
		if node.Lag != nil {
			lag = Duration(node.Lag.Std())
		}
		if node.Lossless {
			node.Role += ", lossless"
		}
		nodes = append(nodes,
			[]string{string(node.Name), string(node.Region), node.Role, node.Phase, timeline, cmp.Or(node.LSN, "-"), lag, node.Detail})
	}
	section(w, nodes)
	if Kept(w, s.Kept); len(s.Kept) > 0 {
		fmt.Fprintf(w, "  to delete them: drctl remove-kept %s\n", Clean(string(s.Name)))
	}
	regions := [][]string{{"REGION", "DATABASE", "APPLICATION"}}
	for _, region := range s.Regions {
		regions = append(regions, []string{string(region.Name), cmp.Or(region.Database, "-"), cmp.Or(region.Application, "-")})
	}
	section(w, regions)
}

// section writes a table unless it has only its heading.
func section(w io.Writer, rows [][]string) {
	if len(rows) > 1 {
		fmt.Fprintln(w)
		Table(w, "  ", rows)
	}
}
