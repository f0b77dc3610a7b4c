package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/config/shape"
	"github.com/failoverd/failoverd/internal/core/model"
)

func (d *decoder) database(f field, s model.Service) *model.Database {
	o := f.object()
	database := &model.Database{
		Driver:     oneOf(o.optional("driver"), model.DriverPostgres, model.DriverRDS, model.DriverAurora),
		Durability: decodeDurability(o.optional("durability"), s.Strategy),
	}
	database.Parameters = decodeParameters(o.optional("parameters"), database.Durability)
	database.HBA = each(o.optional("hba"), decodeHBALine)
	binDir, nodes := o.optional("bin_dir").directory(), o.required("nodes")
	if nodes.empty() {
		nodes.errorf("is empty; expected at least one node")
	}
	for _, p := range nodes.pairs() {
		put(&database.Nodes, model.MemberName(d.newName(p.key)), d.node(p.value, s, binDir))
	}
	if database.Durability == model.SyncStrict && len(database.Nodes) == 1 {
		o.optional("durability").expected("async or sync, since with one node no commit would ever end")
	}
	return database
}

// decodeDurability defaults to sync, unless the strategy has no standby that a commit could wait for.
func decodeDurability(f field, strategy model.Strategy) model.Durability {
	if strategy == model.BackupRestore {
		return chosen[model.Durability](f.or(string(model.Async)))
	}
	return chosen[model.Durability](f.or(string(model.Sync)))
}

func (d *decoder) node(f field, s model.Service, binDir string) model.Node {
	o := f.object()
	region, dataDir := o.required("region"), o.required("data_dir")
	node := model.Node{
		Region:   d.region(region),
		Address:  d.ownAddress(o.required("address")),
		Postgres: d.ownAddress(o.required("postgres")),
		DataDir:  dataDir.directory(),
		BinDir:   cmp.Or(o.optional("bin_dir").directory(), binDir),
	}
	node.Health = d.ownListener(o.optional("health"), node.Address.Host())
	d.checkResidency(region, s, node.Region)
	if host := node.Address.Host(); host != "" && node.DataDir != "" {
		d.dataDirs.take(string(machine(host))+node.DataDir, dataDir, "a directory of its own, since both nodes are on one host")
	}
	return node
}

// ownedParameters are those on which fencing, replication or authentication depend.
var ownedParameters = shape.NewPattern(`^(?:` + strings.Join([]string{
	"port", "data_directory", "config_file", "hba_file", "ident_file", "include.*", "cluster_name",
	"ssl", "hot_standby", "wal_log_hints", "restart_after_crash",
	"primary_conninfo", "primary_slot_name", "synchronous_standby_names", "recovery_target.*", "promote_trigger_file",
}, "|") + `)$`)

func decodeParameters(f field, durability model.Durability) map[string]string {
	var parameters map[string]string
	names := claims{}
	for _, p := range f.pairs() {
		// PostgreSQL ignores the case of a name, and its manual writes some as TimeZone.
		name := strings.ToLower(p.key.matching("the name of a PostgreSQL setting: letters, digits, underscores and dots"))
		names.take(name, p.key, "each setting once")
		if ownedParameters().MatchString(name) {
			p.value.errorf("is a setting that failoverd manages itself; leave it out")
			continue
		}
		value := p.value.satisfying("a value on one line of UTF-8", model.IsOneLine)
		if name == "wal_level" && strings.EqualFold(strings.TrimSpace(value), "minimal") {
			p.value.expected("replica or logical, since standbys need the WAL")
		}
		if name == "synchronous_commit" && durability.Waits() &&
			!slices.Contains([]string{"on", "remote_apply"}, strings.ToLower(strings.TrimSpace(value))) {
			p.value.expected("on or remote_apply, since with durability %s a commit must be on the standby's disk; "+
				"to keep this value and let a failover lose commits, set durability: async", durability)
		}
		put(&parameters, name, value)
	}
	return parameters
}

func decodeHBALine(f field) string {
	expected := "one whole line of pg_hba.conf that starts with " + shape.Choices(shape.ConnectionTypes)
	return read(f, expected, func(text string) (string, bool) {
		text = strings.TrimSpace(text)
		words := strings.Fields(text)
		// Type, database, user and method, and an address unless it is local.
		whole := len(words) >= 5 || len(words) == 4 && words[0] == "local"
		// A final backslash would join the next line to this one.
		return text, whole && slices.Contains(shape.ConnectionTypes, words[0]) && model.IsOneLine(text) && !strings.HasSuffix(text, `\`)
	})
}
