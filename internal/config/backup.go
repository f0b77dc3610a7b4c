package config

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/failoverd/failoverd/internal/config/shape"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/yamltree"
)

const (
	maxRepositories = 8
	maxChecks       = 100
	maxSQL          = 16 << 10
	maxDatabaseName = 63
)

func (d *decoder) backup(f field, s model.Service) *model.Backup {
	o := f.object()
	zone := o.optional("time_zone").timeZone()
	b := &model.Backup{
		Engine:         chosen[model.BackupEngine](o.optional("engine")),
		Schedule:       o.optional("schedule").schedule(zone),
		ArchiveTimeout: o.optional("archive_timeout").duration(),
		Verify:         d.verify(o.optional("verify"), s, zone),
	}
	objectives := o.optional("objectives").object()
	b.Objectives = model.Objectives{
		RTO: objectives.optional("rto").durationOr(s.Objectives.RTO.Std()),
		RPO: objectives.optional("rpo").durationOr(max(s.Objectives.RPO, 2*b.ArchiveTimeout).Std()),
	}
	switch {
	case b.Engine == model.EngineBuiltin && o.excuses("engine"), b.Engine == "":
		return b
	case b.Engine == model.EngineBuiltin:
		b.Repositories = d.repositoryNames(o.required("repositories"), s)
		b.Retain = o.optional("retain").duration()
	case b.Engine == model.EnginePgBackRest:
		b.Stanza = o.required("stanza").matching("the name of a stanza: letters, digits, underscores, dots and hyphens")
		b.ConfigFile = o.optional("config_file").file()
	}
	o.refuseUnused("the "+string(b.Engine)+" engine", string(b.Engine))
	return b
}

func (d *decoder) repositoryNames(f field, s model.Service) []model.RepositoryName {
	items := f.list()
	if f.empty() || len(items) > maxRepositories {
		f.errorf("has %d repositories; expected 1 to %d", len(items), maxRepositories)
		return nil
	}
	var names []model.RepositoryName
	listed := claims{}
	for _, item := range items {
		text, ok := item.text("the name of a repository")
		name := model.RepositoryName(text)
		repository, known := d.topology.Repositories[name]
		switch {
		case !ok, d.repositoriesInDoubt, d.faultyRepositories[name]:
		case len(d.topology.Repositories) == 0:
			item.expected("one of the file's repositories, but it has none; add them under the top-level key repositories")
		case !known:
			all := slices.Sorted(maps.Keys(d.topology.Repositories))
			item.expected("one of the repositories: %s%s", shape.Choices(all), shape.Suggestion(text, all))
		case repository.Region == "" && len(s.Residency) > 0:
			item.errorf("is %s, which has no region; expected one in a region within the service's residency: %s",
				yamltree.Quote(text), shape.Choices(s.Residency))
		default:
			listed.take(text, item, "each repository once")
			d.checkPlacement(item, s, repository.Region)
		}
		names = append(names, name)
	}
	return names
}

// checkPlacement is for a field that names something in a region.
func (d *decoder) checkPlacement(f field, s model.Service, name model.RegionName) {
	if region := d.topology.Regions[name]; name != "" && !s.Allows(region) {
		f.errorf("is %s in %s, whose jurisdiction is %s; expected one within the service's residency: %s",
			f.node.Describe(), name, cmp.Or(region.Jurisdiction, "not set"), shape.Choices(s.Residency))
	}
}

func (d *decoder) verify(f field, s model.Service, zone string) model.Verify {
	o := f.object()
	scratch := o.optional("scratch_dir")
	v := model.Verify{
		Schedule:   o.optional("schedule").schedule(o.optional("time_zone").or(zone).timeZone()),
		Node:       d.verifyNode(o.optional("node"), s),
		ScratchDir: scratch.directory(),
		RateLimit:  read(o.optional("rate_limit"), "a rate from 1kB/s to 100GB/s, such as 50MB/s", parseRate),
		Checks:     decodeChecks(o.optional("checks")),
	}
	if v.Node != "" {
		d.keepOutOfDataDirs(scratch, v.ScratchDir, v.Node)
	}
	return v
}

func (d *decoder) verifyNode(f field, s model.Service) model.MemberName {
	if !f.present() {
		return defaultVerifyNode(s)
	}
	text, ok := f.text("the name of a node or an agent")
	name := model.MemberName(text)
	if _, isNode := s.Nodes()[name]; isNode {
		return name
	}
	if agent, isAgent := d.topology.Agents[name]; isAgent {
		d.checkPlacement(f, s, agent.Region)
		return name
	}
	if all := append(s.NodeNames(), d.topology.AgentNames()...); ok && len(s.Nodes()) > 0 && !d.agentsInDoubt {
		f.expected("one of the service's nodes, or an agent: %s%s", shape.Choices(all), shape.Suggestion(text, all))
	}
	return ""
}

// defaultVerifyNode is the node least likely to be the primary.
func defaultVerifyNode(s model.Service) model.MemberName {
	var last, lastAway model.MemberName
	for _, name := range s.NodeNames() {
		if last = name; s.Nodes()[name].Region != s.Home {
			lastAway = name
		}
	}
	return cmp.Or(lastAway, last)
}

// builtinChecks are those that every restore test runs.
var builtinChecks = []string{"manifest", "heartbeat", "amcheck"}

func decodeChecks(f field) []model.Check {
	items := f.list()
	if len(items) > maxChecks {
		f.errorf("has %d checks; expected at most %d", len(items), maxChecks)
		return nil
	}
	var checks []model.Check
	names := claims{}
	for _, item := range items {
		o := item.object()
		name := o.required("name")
		check := model.Check{
			Name:     name.name(),
			Database: o.optional("database").databaseName(),
			SQL:      o.required("sql").lines("a query of at most 16 KiB of UTF-8 that gives true or false", maxSQL),
		}
		if slices.Contains(builtinChecks, check.Name) {
			name.expected("another name, since manifest, heartbeat and amcheck are the checks of every test")
		}
		names.take(check.Name, name, "each name once")
		checks = append(checks, check)
	}
	return checks
}

var rateUnits = map[string]float64{"K": 1e3, "M": 1e6, "G": 1e9, "KI": 1 << 10, "MI": 1 << 20, "GI": 1 << 30}

func parseRate(text string) (int64, bool) {
	parts := shape.RatePattern().FindStringSubmatch(text)
	if parts == nil {
		return 0, false
	}
	number, _ := strconv.ParseFloat(parts[1], 64) // The pattern admits only numbers.
	rate := number * rateUnits[strings.ToUpper(parts[2])]
	return int64(rate), rate >= 1e3 && rate <= 100e9
}
