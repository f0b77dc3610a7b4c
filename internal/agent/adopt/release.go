package adopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

const keptMark = "# Kept by drctl release.\n"

// Release is how an instance is to be left.
type Release struct {
	// Displaced is what the adoption took out of postgresql.auto.conf.
	Displaced map[string]string
	// Password is that of the standbys' role. It is empty if they get their own settings back.
	Password string
	// Slots are those that the standbys had, to be made again on the primary.
	Slots map[model.MemberName]string
}

func (n Node) primary() bool { return n.Settings.Upstream == nil }

const socketsSetting = "unix_socket_directories"

// needed are the settings that the standbys depend on.
var needed = []string{"listen_addresses", "wal_level", "max_wal_senders", "max_replication_slots"}

// keptSettings returns those of failoverd's settings that the instance cannot do
// without, and that its owner's configuration lacks. A node that its owner never
// set up keeps nearly all.
func (n Node) keptSettings(displaced map[string]string) (kept, own map[string]string, err error) {
	if own, err = n.ownSettings(); err != nil {
		return nil, nil, err
	}
	maps.Copy(own, displaced)
	maps.Copy(own, n.ParkedTLS())
	maps.Copy(own, n.Layout.Options)
	kept = n.Parameters(n.Settings)
	kept["hba_file"], kept["ident_file"] = n.AccessFiles(postgres.Inherited{})
	maps.DeleteFunc(kept, func(name, value string) bool {
		_, topology := n.Settings.Parameters[name]
		switch {
		case value == own[name], name == "restart_after_crash", slices.Contains(postgres.Replication, name):
			return true
		case strings.HasPrefix(name, "ssl") && !topology && n.Settings.Passwords && n.Settings.Inherited != nil &&
			!postgres.IsOn(own["ssl"]):
			return n.Settings.Parameters["ssl_cert_file"] == ""
		case name == socketsSetting && !topology && n.Layout.HBAFile != "":
			// A node that was cloned since has the configuration of another host.
			return own[name] == "" || own[name] == n.Layout.Settings[name]
		case slices.Contains(postgres.Places, name):
			// A clone's configuration may name the files of the node that it was copied from.
			return n.Layout.HBAFile != "" || own[name] == ""
		}
		return n.Layout.HBAFile != "" && !topology && !slices.Contains(needed, name)
	})
	if _, topology := n.Settings.Parameters[socketsSetting]; kept[socketsSetting] != "" && !topology && n.Layout.HBAFile != "" {
		kept[socketsSetting] = n.Layout.Settings[socketsSetting]
	}
	return kept, own, nil
}

// keptAccess returns the lines that the owner's access files need besides their own.
func (n Node) keptAccess(replicator bool) (hba, ident []string, err error) {
	if n.Settings.Inherited == nil {
		account, err := user.Current()
		if err != nil {
			return nil, nil, err
		}
		hba = []string{"local all,replication " + postgres.Superuser + " peer map=owner"}
		ident = []string{fmt.Sprintf(`owner "%s" %s`, account.Username, postgres.Superuser)}
	}
	if replicator {
		hba = append(hba, "host replication "+model.ReplicatorRole+" all scram-sha-256")
		if n.SyncsSlots(n.Settings) {
			hba = append(hba, "host "+cmp.Or(n.Home, model.UsualDatabase)+" "+model.ReplicatorRole+" all scram-sha-256")
		}
	}
	return append(hba, n.Settings.HBA...), ident, nil
}

func (n Node) accessFiles() (hba, ident string) { return n.AccessFiles(*inherited(n.Layout)) }

// lacking returns the lines that a text does not have.
func lacking(text string, lines []string) []string {
	has := strings.Split(text, "\n")
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(has, line) })
}

// SurveyRelease says what a release would change on the node.
func (n Node) SurveyRelease(ctx context.Context, displaced map[string]string) (model.Survey, error) {
	kept, own, err1 := n.keptSettings(displaced)
	lines, _, err2 := n.keptAccess(false)
	if err := errors.Join(err1, err2); err != nil {
		return model.Survey{}, err
	}
	s := &survey{Node: n}
	s.found.Follows = n.Layout.HBAFile != "" && own["primary_conninfo"] != "" &&
		!strings.Contains(own["primary_conninfo"], model.ReplicatorRole)
	if !n.Configured() {
		return s.found, nil
	}
	hba, _ := n.accessFiles()
	s.checkWritable(n.MainFile())
	s.checkWritable(hba)
	s.checkAccess(ctx)
	if why, err := n.WouldNotStart(ctx); err != nil {
		return model.Survey{}, err
	} else if why != "" {
		s.refuse("its configuration would not start: %s; correct that first", why)
	}
	s.change(model.ChangeRestart, "once, by a fast shutdown and pg_ctl start")
	s.change(model.ChangeFile, "remove failoverd's files, and its line in %s", n.MainFile())
	if n.primary() {
		s.change(model.ChangeRole, "revoke from %s: %s", model.ReplicatorRole, admin.RewindRights)
	}
	for _, name := range slices.Sorted(maps.Keys(kept)) {
		s.change(model.ChangeSetting, "keep %s = '%s'", name, kept[name])
	}
	text, _ := os.ReadFile(hba) // checkWritable has said what is wrong with it.
	for _, line := range lacking(string(text), lines) {
		s.change(model.ChangeFile, "keep in %s: %s", hba, line)
	}
	if kept["ssl_cert_file"] == n.Settings.Certificates.Cert {
		s.change(model.ChangeNotice, "it goes on using the certificate and the socket directory in the node's directory")
	}
	return s.found, nil
}

// Uninstall removes from a stopped primary what failoverd made in it, and leaves its standbys a way in.
func (n Node) Uninstall(ctx context.Context, r Release) error {
	roles := []string{model.ProbeRole, model.AgentRole}
	statements, err := n.leaveOwnDatabase(ctx, r)
	if err != nil {
		return err
	}
	statements = append(statements, admin.DropLogins)
	if r.Password == "" {
		roles = append(roles, model.ReplicatorRole)
	} else {
		statements = append(statements, ifRole(model.ReplicatorRole, "null", "create role "+model.ReplicatorRole+" login replication"),
			"alter role "+model.ReplicatorRole+" password "+literal(r.Password), admin.RevokeRewindRights)
	}
	have := n.list("pg_replslot")
	for node, slot := range r.Slots {
		switch {
		case slices.Contains(have, slot):
		case slices.Contains(have, model.SlotName(node)):
			statements = append(statements, fmt.Sprintf(`select case when restart_lsn is null `+
				`then pg_create_physical_replication_slot(%s, true) `+
				`else pg_copy_physical_replication_slot(slot_name, %[1]s) end from pg_replication_slots where slot_name = %s`,
				literal(slot), literal(model.SlotName(node))))
		default:
			statements = append(statements, "select pg_create_physical_replication_slot("+literal(slot)+", true)")
		}
	}
	statements = append(statements, cleanUp...)
	for _, role := range roles {
		// One that has something in another database is left with no power.
		statements = append(statements, ifRole(role, "not null", fmt.Sprintf("drop owned by %s; begin drop role %[1]s; "+
			"exception when dependent_objects_still_exist then alter role %[1]s nologin nosuperuser noreplication; end", role)))
	}
	_, err = n.runSingleUser(ctx, forTables, statements...)
	return err
}

// cleanUp runs in a database that was the home. What a runbook's SQL has made there belongs to the agent's role, and stays.
var cleanUp = []string{
	"do $$ begin if not " + pgsession.ForeignSchema + " then drop table if exists failoverd.heartbeat, failoverd.drill; " +
		"begin drop schema if exists failoverd; exception when dependent_objects_still_exist then null; end; end if; end $$",
	ifRole(model.AgentRole, "not null", "reassign owned by "+model.AgentRole+" to current_user"),
	ifRole(model.ProbeRole, "not null", "drop owned by "+model.ProbeRole),
}

// leaveOwnDatabase cleans up in [model.OwnDatabase], and returns the statement that drops it if nothing is left there.
func (n Node) leaveOwnDatabase(ctx context.Context, r Release) (statements []string, err error) {
	if n.Home == model.UsualDatabase {
		return nil, nil
	}
	const empty, firstUsersOID = "nothing is left", "16384"
	rights := ifRole(model.ReplicatorRole, "not null", "drop owned by "+model.ReplicatorRole)
	// The standbys log in to it for their copies of the logical slots.
	needed := r.Password != "" && n.SyncsSlots(n.Settings)
	if needed {
		rights = ifRole(model.ReplicatorRole, "not null", admin.RevokeRewindRights)
	}
	said, err := n.runSingleUser(ctx, []string{model.OwnDatabase}, append(slices.Clip(cleanUp), rights,
		"select '"+empty+"' where "+pgsession.HasOwnDatabase+" and not exists (select from pg_depend where objid >= "+firstUsersOID+") "+
			"and not exists (select from pg_largeobject_metadata) "+
			"and not exists (select from pg_replication_slots where database = current_database())")...)
	if errors.Is(err, errNoDatabase) || err == nil && (needed || !strings.Contains(said, empty)) {
		return nil, nil
	}
	return []string{"drop database " + model.OwnDatabase}, err
}

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// Restore puts a stopped instance on its owner's configuration, and returns the
// settings that must win over its command line. It can be repeated after a crash.
func (n Node) Restore(r Release) (map[string]string, error) {
	kept, own, err1 := n.keptSettings(r.Displaced)
	hbaLines, identLines, err2 := n.keptAccess(r.Password != "")
	present, err3 := n.AutoSettings()
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	replication := n.replication(r, own)
	auto := map[string]string{}
	maps.Copy(auto, r.Displaced)
	maps.Copy(auto, n.ParkedTLS())
	maps.DeleteFunc(auto, func(name, value string) bool {
		_, overridden := kept[name]
		_, setSince := present[name]
		return overridden || setSince || !n.primary() && postgres.EndsRecovery(name, value)
	})
	maps.Copy(auto, replication)
	if err := n.EditAuto(nil, auto); err != nil {
		return nil, err
	}

	hba, ident := n.accessFiles()
	for file, lines := range map[string][]string{hba: hbaLines, ident: identLines} {
		if _, err := pgconf.Edit(file, func(text string) string {
			text = pgconf.OwnersLines(text)
			if lines := lacking(text, lines); len(lines) > 0 {
				return keptMark + strings.Join(lines, "\n") + "\n\n" + text
			}
			return text
		}); err != nil {
			return nil, err
		}
	}
	if _, err := pgconf.Edit(n.MainFile(), func(text string) string {
		if text = pgconf.WithoutInclude(text); len(kept) > 0 {
			text = pgconf.Append(text, keptMark+pgconf.FormatParameters(kept))
		}
		return text
	}); err != nil {
		return nil, err
	}
	if err := n.dropSlots(r); err != nil {
		return nil, err
	}
	latch := n.SetLatch
	if n.primary() {
		latch = n.ClearLatch
	}
	if err := latch(); err != nil {
		return nil, err
	}
	maps.Copy(own, kept)
	maps.Copy(kept, replication)
	return kept, n.Unconfigure(own)
}

// replication returns the settings by which the standbys follow the present
// primary. The owner's own could make its commits wait for a standby that never comes.
func (n Node) replication(r Release, own map[string]string) map[string]string {
	values := map[string]string{}
	if r.Password == "" {
		return values
	}
	for _, name := range postgres.Replication {
		if own[name] != "" {
			values[name] = ""
		}
	}
	if slots := n.Settings.OwnersAwaitedSlots(); len(slots) > 0 {
		values[postgres.AwaitedSlots] = strings.Join(slots, ",")
	}
	if up := n.Settings.Upstream; up != nil {
		values["primary_slot_name"] = up.Slot()
		values["primary_conninfo"] = fmt.Sprintf("host=%s port=%d user=%s password=%s application_name=%s dbname=%s",
			up.Address.Host(), up.Address.Port(), model.ReplicatorRole, r.Password, up.Standby, cmp.Or(n.Home, model.UsualDatabase))
	}
	return values
}

// dropSlots removes those of failoverd's that nothing will advance any more.
func (n Node) dropSlots(r Release) error {
	for _, slot := range n.list("pg_replslot") {
		used := r.Password != "" && n.primary() &&
			slices.ContainsFunc(n.Settings.Nodes, func(node model.MemberName) bool {
				return node != n.Settings.Node && slot == model.SlotName(node)
			})
		if !strings.HasPrefix(slot, "failoverd_") || used {
			continue
		}
		// As PostgreSQL does it: after a crash it finishes removing such a name.
		dir := n.Path("pg_replslot", slot)
		if err := cmp.Or(os.Rename(dir, dir+".tmp"), os.RemoveAll(dir+".tmp")); err != nil {
			return err
		}
	}
	return durable.SyncDir(n.Path("pg_replslot"))
}
