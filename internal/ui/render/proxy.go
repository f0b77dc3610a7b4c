package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// ProxiesOf keeps the proxies that listen for a service.
func ProxiesOf(all []summary.ProxyStatus, service model.ServiceName) []summary.ProxyStatus {
	return slices.DeleteFunc(slices.Clone(all), func(p summary.ProxyStatus) bool { return !model.Proxy{Listen: p.Listen}.Serves(service) })
}

// Listeners names a proxy's addresses for a service, and marks those that are for reads.
func Listeners(p summary.ProxyStatus, service model.ServiceName) string {
	var addresses []string
	for _, l := range p.Listen {
		if l.Service == service && l.Replica {
			addresses = append(addresses, string(l.Address)+" (reads)")
		} else if l.Service == service {
			addresses = append(addresses, string(l.Address))
		}
	}
	return strings.Join(addresses, ", ")
}

// proxies has one row for each proxy, since a proxy may have a copy beside each of hundreds of applications.
func proxies(w io.Writer, all []summary.ProxyStatus, service model.ServiceName) {
	rows := [][]string{{"PROXY", "REGION", "COPIES", "SESSIONS", "WAITING", "LISTENS AT"}}
	for _, p := range ProxiesOf(all, service) {
		sessions, waiting := p.Load(service)
		rows = append(rows,
			[]string{string(p.Name), string(p.Region), copies(p), fmt.Sprint(sessions), fmt.Sprint(waiting), Listeners(p, service)})
	}
	section(w, rows)
}

// copies says how many copies of a proxy run.
func copies(p summary.ProxyStatus) string {
	leaving := 0
	for _, running := range p.Copies {
		if running.Leaving {
			leaving++
		}
	}
	switch {
	case len(p.Copies) == 0:
		return "none"
	case leaving > 0:
		return fmt.Sprintf("%d, and %d leaving", len(p.Copies)-leaving, leaving)
	}
	return fmt.Sprint(len(p.Copies))
}

// Sessions writes one line for each session. If they were examined, it adds what a planned move would do to each.
func Sessions(w io.Writer, list api.Sessions, examined bool) {
	rows := [][]string{{"NODE", "PID", "CLIENT", "USER", "DATABASE", "APPLICATION", "PROXY", "STATE", "STARTED"}}
	if examined {
		rows[0] = append(rows[0], "A PLANNED MOVE")
	}
	for _, s := range list.Sessions {
		state := s.State
		if s.ReadOnly {
			state += ", read-only"
		}
		row := []string{cmp.Or(string(s.Node), "-"), fmt.Sprint(s.PID), s.Client, s.User, s.Database, cmp.Or(s.Application, "-"),
			fmt.Sprintf("%s on %s", s.Proxy, s.Host), state, Time(s.Started)}
		if examined {
			row = append(row, fateOf(s.ProxySession))
		}
		rows = append(rows, row)
	}
	unlisted := Unlisted(list)
	if len(rows) > 1 {
		Table(w, "", rows)
	} else if unlisted == "" {
		say(w, "%s has no session in a proxy", list.Service)
	}
	if unlisted != "" {
		fmt.Fprintln(w, Paint(w, "warning")+":", unlisted)
	}
}

func fateOf(s api.ProxySession) string {
	switch {
	case s.Obstacle != "":
		return "ends it: it " + s.Obstacle
	case s.Unexamined:
		return "not known: it stayed in a transaction"
	}
	return "carries it"
}

// Unlisted says what a list of sessions lacks, or is empty if it is whole.
func Unlisted(list api.Sessions) string {
	var gaps []string
	if list.Omitted > 0 {
		gaps = append(gaps, "the list leaves out "+Count(list.Omitted, "session"))
	}
	if len(list.Silent) > 0 {
		gaps = append(gaps, "no answer came from "+strings.Join(list.Silent, ", "))
	}
	return Clean(strings.Join(gaps, "; "))
}
