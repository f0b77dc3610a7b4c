package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"regexp"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/hbacheck"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
)

// A line that PostgreSQL rejects is never left out, since it may be the one that
// keeps somebody out. The rules of its file stay as they last were instead.

// ownHBA comes first and closes every other way to failoverd's roles, so that no
// line of the user's can open them or lock them out.
func (s Settings) ownHBA(superuser string) string {
	const databases = model.UsualDatabase + "," + model.OwnDatabase
	closed := []string{model.ReplicatorRole, model.ProbeRole, model.AgentRole}
	lines := []string{
		"local all,replication " + strings.Join(agents(superuser), ",") + " peer map=failoverd",
		"hostssl " + databases + ",replication " + model.ReplicatorRole + " all cert map=failoverd",
		"hostssl " + databases + " " + model.ProbeRole + " all cert map=failoverd",
	}
	if s.Passwords {
		nodes, servers := loginRoles(model.RoleAgent, s.Nodes), loginRoles(model.RoleServer, s.Servers)
		lines = []string{lines[0], "hostssl " + databases + ",replication " + strings.Join(nodes, ",") + " all scram-sha-256"}
		if len(servers) > 0 {
			lines = append(lines, "hostssl "+databases+" "+strings.Join(servers, ",")+" all scram-sha-256")
		}
		closed = slices.Concat(closed, nodes, servers)
	}
	return strings.Join(lines, "\n") + "\nhost all,replication " + strings.Join(closed, ",") + " all reject\n"
}

// agents are the roles as which the agent may log in.
func agents(superuser string) []string { return slices.Compact([]string{superuser, model.AgentRole}) }

func (s Settings) ownIdent(account, superuser string) (text string) {
	for _, role := range agents(superuser) {
		text += fmt.Sprintf("failoverd \"%s\" %s\n", account, role)
	}
	if s.Passwords {
		return text
	}
	for _, name := range s.Nodes {
		text += fmt.Sprintf("failoverd %s %s\n", model.Identity{Role: model.RoleAgent, Name: name}, model.ReplicatorRole)
	}
	for _, name := range s.Servers {
		text += fmt.Sprintf("failoverd %s %s\n", model.Identity{Role: model.RoleServer, Name: name}, model.ProbeRole)
	}
	return text
}

// accessFile is one of the two that the server reads, and the owner's that goes into it.
type accessFile struct {
	name, own string
	topology  []string
	// source is empty for a database that failoverd made, and usual is its name in a data directory.
	source, usual string
}

func (i Instance) accessFiles(s Settings) (hba, ident accessFile) {
	hba, ident = accessFile{name: pgconf.HBAFile, usual: "pg_hba.conf", topology: s.HBA},
		accessFile{name: pgconf.IdentFile, usual: "pg_ident.conf"}
	if s.Inherited != nil {
		hba.source, ident.source = i.AccessFiles(*s.Inherited)
	}
	return hba, ident
}

// CheckAccess says what is wrong with the topology's hba lines or the owner's access files.
func (i Instance) CheckAccess(ctx context.Context, s Settings) error {
	hba, ident := i.accessFiles(s)
	_, _, hbaErr := i.wantedRules(ctx, hba)
	_, _, identErr := i.wantedRules(ctx, ident)
	return cmp.Or(hbaErr, identErr)
}

func (i Instance) wantedRules(ctx context.Context, file accessFile) (topology, owners pgconf.Rules, err error) {
	if topology, err = i.topologyRules(file.topology); err != nil {
		return nil, nil, err
	}
	// PostgreSQL does without pg_ident.conf, but keeps the maps of one that it has read.
	_, missing := os.Stat(file.source)
	if file.source != "" && (file.name == pgconf.HBAFile || !errors.Is(missing, fs.ErrNotExist) || i.lastRules(file.name) != "") {
		if owners, err = i.ruleReader().ReadFile(file.source); err != nil {
			return nil, nil, err
		}
	}
	return topology, owners, i.checkRules(ctx, file.name, append(topology, owners...))
}

// configureAccess writes both access files, and reports whether either changed.
func (i Instance) configureAccess(ctx context.Context, s Settings) (changed bool, err error) {
	account, err := user.Current()
	if err != nil {
		return false, fmt.Errorf("the agent's user has no name for PostgreSQL to know it by: %w", err)
	}
	hba, ident := i.accessFiles(s)
	superuser := cmp.Or(i.User, Superuser)
	hba.own, ident.own = s.ownHBA(superuser), s.ownIdent(account.Username, superuser)
	var files []ownFile
	for _, file := range []accessFile{hba, ident} {
		topology, owners, trouble := i.wantedRules(ctx, file)
		users := topology.String()
		if file.name == pgconf.HBAFile && i.plain(s) {
			users += pgconf.OwnersMark + owners.WithoutTLS().String()
		} else if len(owners) > 0 {
			users += pgconf.OwnersMark + owners.String()
		}
		if last := i.lastRules(file.name); errors.Is(trouble, hbacheck.ErrUnchecked) && last == users {
			trouble = nil // A full disk changes nothing.
		} else if trouble != nil {
			file.own += pgconf.TroubleMark + strings.Join(strings.Fields(trouble.Error()), " ") + ".\n"
			users = i.stillGood(ctx, file.name, last)
		}
		files = append(files, ownFile{file.name, pgconf.Header + file.own + pgconf.UsersMark + users})
		if file.source != "" && trouble == nil {
			if err := i.keepCopy(file.usual, file.source, owners.String()); err != nil {
				return false, err
			}
		}
	}
	return i.write(files)
}

// preamble matches the header and failoverd's own lines.
var preamble = regexp.MustCompile(`\A` + regexp.QuoteMeta(pgconf.Header) +
	`(?:(?:` + pgconf.TroubleMark + `.*|failoverd .*|.* map=failoverd|.* failoverd_\S+ .*)\n)*(?:` + pgconf.UsersMark + `)?`)

// lastRules returns the users' rules that are in force. A clone and a backup have them too.
func (i Instance) lastRules(name string) string {
	text, _ := os.ReadFile(i.Path(name))
	if ours := preamble.Find(text); ours != nil {
		return string(text[len(ours):])
	}
	return ""
}

// stillGood returns the last rules, or none if they would keep this node from starting.
func (i Instance) stillGood(ctx context.Context, name, last string) string {
	var all pgconf.Rules
	for line := range strings.SplitSeq(last, "\n") {
		all = append(all, pgconf.Rule{Text: line})
	}
	if err := i.checkRules(ctx, name, all); err != nil && !errors.Is(err, hbacheck.ErrUnchecked) {
		return ""
	}
	return last
}

// AccessTrouble names the lines for which the last good rules stay in force.
func (i Instance) AccessTrouble() (troubles []string) {
	for _, name := range []string{pgconf.HBAFile, pgconf.IdentFile} {
		text, _ := os.ReadFile(i.Path(name))
		if _, rest, found := strings.Cut(string(preamble.Find(text)), "\n"+pgconf.TroubleMark); found {
			trouble, _, _ := strings.Cut(rest, ".\n")
			troubles = append(troubles, trouble)
		}
	}
	return troubles
}

func (i Instance) ruleReader() pgconf.RuleReader {
	return pgconf.RuleReader{Includes: i.Version() >= 16}
}

// topologyRules are the lines of the topology's hba.
func (i Instance) topologyRules(lines []string) (all pgconf.Rules, err error) {
	for at, line := range lines {
		rule := pgconf.Rule{Text: line, Place: fmt.Sprintf("line %d of hba in the topology", at+1)}
		more, err := pgconf.RuleReader{}.ReadLine(i.Path(pgconf.HBAFile), rule)
		if err != nil {
			return nil, err
		}
		all = append(all, more...)
	}
	return all, nil
}

// CheckHBA says which of a topology's hba lines this node's PostgreSQL rejects, and why. The node may have no data yet.
func (i Instance) CheckHBA(ctx context.Context, lines []string) error {
	all, err := i.topologyRules(lines)
	if err != nil {
		return err
	}
	return i.checkRules(ctx, pgconf.HBAFile, all)
}

func (i Instance) checkRules(ctx context.Context, file string, all pgconf.Rules) error {
	return hbacheck.Host{BinDir: i.BinDir, DataDir: i.DataDir, TempDir: i.SocketDir}.Check(ctx, file, all)
}
