package readiness

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// side is one node's facts.
type side struct {
	name model.MemberName
	summary.DatabaseFacts
}

// differences are what one check has found. Those that are breaking would make an application fail, or give it wrong answers.
type differences struct{ breaking, other []string }

func (d *differences) add(breaking bool, format string, args ...any) {
	list := &d.other
	if breaking {
		list = &d.breaking
	}
	if text := fmt.Sprintf(format, args...); !slices.Contains(*list, text) {
		*list = append(*list, text)
	}
}

// compare holds every standby that has answered to the primary, since any of them may be promoted.
func (s subject) compare(fix, alike string, find func(primary, standby side, found *differences)) summary.Finding {
	const most = 100
	facts := func(node model.MemberName) (side, bool) {
		member := s.Members[node]
		if member.Database == nil || member.Error != "" || slices.Contains(s.Cold, node) {
			return side{}, false
		}
		return side{node, *member.Database}, true
	}
	var found differences
	compared := false
	primary, known := facts(s.Holder)
	for _, node := range s.Spec.NodeNames() {
		if standby, answered := facts(node); known && answered && node != s.Holder {
			find(primary, standby, &found)
			compared = true
		}
	}
	all := slices.Concat(found.breaking, found.other)
	if len(all) > most {
		all = append(all[:most], fmt.Sprintf("and %d more", len(all)-most))
	}
	switch {
	case !compared:
		return summary.Finding{}
	case len(found.breaking) > 0:
		return failure(fix, "%s", strings.Join(all, "; "))
	case len(all) > 0:
		return warning(fix, "%s", strings.Join(all, "; "))
	}
	return ok("%s", alike)
}

// onlyIn lists what the first has and the second lacks.
func onlyIn(these, those []string) []string {
	return slices.DeleteFunc(slices.Clone(these), func(item string) bool { return slices.Contains(those, item) })
}

// differing lists, in order, the keys that both have, with different values.
func differing(a, b map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a)), func(key string) bool {
		other, has := b[key]
		return !has || other == a[key]
	})
}

func (s subject) checkExtensions() summary.Finding {
	return s.compare("install the same packages on every node", "every standby has the files of every extension in use",
		func(p, standby side, found *differences) {
			if missing := onlyIn(p.Installed, standby.Available); len(missing) > 0 {
				found.add(true, "%s lacks the files of the extensions %s", standby.name, strings.Join(missing, ", "))
			}
			for _, name := range differing(p.ExtensionVersions, standby.ExtensionVersions) {
				if slices.Contains(p.Installed, name) {
					found.add(false, "the files of %s are of version %s on %s and %s on %s", name, p.ExtensionVersions[name], p.name,
						standby.ExtensionVersions[name], standby.name)
				}
			}
		})
}

func (s subject) checkCollations() summary.Finding {
	const fix = "give every node the same versions of libc and ICU; after a change of version, REINDEX and then REFRESH COLLATION VERSION"
	return s.compare(fix, "every node sorts text alike", func(p, standby side, found *differences) {
		for _, name := range differing(p.Collations, standby.Collations) {
			found.add(true, "%s has the collation version %q on %s and %q on %s, where its indexes could give wrong answers",
				name, p.Collations[name], p.name, standby.Collations[name], standby.name)
		}
		for _, outdated := range standby.Outdated {
			found.add(true, "on %s, the indexes were made with another collation version and could give wrong answers: %s",
				standby.name, outdated)
		}
	})
}

func (s subject) checkFiles() summary.Finding {
	const fix = "install what is lacking; if a database was only busy, run drctl readiness again"
	return s.compare(fix, "every standby has the locales, libraries and dictionaries in use", func(p, standby side, found *differences) {
		for _, lacking := range onlyIn(standby.Lacking, p.Lacking) {
			found.add(true, "%s lacks %s", standby.name, lacking)
		}
		for _, node := range []side{p, standby} {
			if len(node.Unread) > 0 {
				found.add(false, "these databases could not be read on %s, and were not compared: %s",
					node.name, model.NamesOf(node.Unread))
			}
		}
	})
}

func (s subject) checkTimeZones() summary.Finding {
	return s.compare("install the same tzdata on every node", "every node has the same rules for time zones",
		func(p, standby side, found *differences) {
			if len(standby.TimeZones) == 0 {
				return
			}
			var chosen, others []string
			for _, zone := range slices.Sorted(maps.Keys(p.TimeZones)) {
				is := func(name string) bool { return strings.EqualFold(name, zone) }
				switch {
				case p.TimeZones[zone] == standby.TimeZones[zone]:
				case is(p.Settings["TimeZone"]) || slices.ContainsFunc(p.ChosenZones, is):
					chosen = append(chosen, zone)
				default:
					others = append(others, zone)
				}
			}
			if len(chosen) > 0 {
				found.add(true, "%s lacks, or has other rules for, these time zones that sessions begin in: %s",
					standby.name, model.NamesOf(chosen))
			}
			if len(others) > 0 {
				found.add(false, "%s lacks, or has other rules for, the time zones %s", standby.name, model.NamesOf(others))
			}
		})
}
