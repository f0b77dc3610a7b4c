package config

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/review"
)

func backupExample(t testing.TB, replacements ...string) string {
	t.Helper()
	return edited(t, "backups.yaml", replacements...)
}

// withBackup is the example with another backup section.
func withBackup(t testing.TB, section string, replacements ...string) string {
	t.Helper()
	text, _, _ := strings.Cut(backupExample(t, replacements...), "    backup:")
	return text + "    backup: " + section + "\n"
}

func wantSpec(t *testing.T, text string, want model.BackupSpec) {
	t.Helper()
	topology := mustParse(t, text)
	if got, _ := topology.BackupSpec("orders"); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	wantLines(t, review.Warnings(topology))
	data, err := json.Marshal(topology)
	var stored model.Topology
	if err != nil || json.Unmarshal(data, &stored) != nil || !reflect.DeepEqual(stored, topology) {
		t.Errorf("changed on its way through JSON: %s, %v", data, err)
	}
}

const aMinute, aDay = model.Duration(time.Minute), model.Duration(model.OneDay)

func TestEveryBackupKeyIsRead(t *testing.T) {
	text := backupExample(t, "prefix: production",
		"prefix: /a/b/\n      profile: p\n      role_arn: arn:aws:iam::123456789012:role/r\n      external_id: id",
		"node: tester", "node: tester\n        time_zone: Asia/Kolkata", "retain: 35d\n      obj",
		"retain: 7d\n      archive_timeout: 2m\n      obj",
		`sql: "select`, `database: Shop, sql: "\n-- any\nselect`)
	wantSpec(t, text, model.BackupSpec{
		Service: "orders",
		Backup: model.Backup{
			Engine: model.EngineBuiltin, Repositories: []model.RepositoryName{"main", "vault"}, Retain: 7 * aDay, ArchiveTimeout: 2 * aMinute,
			Schedule:   model.Schedule{Cron: "30 2 * * *", Zone: "America/Sao_Paulo"},
			Objectives: model.Objectives{RTO: 30 * aMinute, RPO: 5 * aMinute},
			Verify: model.Verify{
				Schedule: model.Schedule{Cron: "0 4 1 * *", Zone: "Asia/Kolkata"},
				Node:     "tester", ScratchDir: "/srv/scratch", RateLimit: 50e6,
				Checks: []model.Check{{Name: "has-orders", Database: "Shop", SQL: "-- any\nselect count(*) > 0 from orders"}},
			},
		},
		Repositories: map[model.RepositoryName]model.Repository{
			"main": {Region: "fortaleza", Path: "/srv/backups"},
			"vault": {Region: "sao-paulo", S3: model.S3{
				Bucket: "boxoffice-backups", Prefix: "a/b", Endpoint: "http://127.0.0.1:9000", Region: "sa-east-1", PathStyle: true,
				RoleARN: "arn:aws:iam::123456789012:role/r", ExternalID: "id", Profile: "p", CredentialsFile: "vault.credentials",
				ObjectLock: model.ObjectLock{Mode: model.LockGovernance, Retain: 35 * aDay},
			}},
		},
	})
	for name, want := range map[model.MemberName]model.Address{"tester": "127.0.2.4:7401", "db1": "127.0.1.2:7401", "s1": ""} {
		if got, ok := mustParse(t, text).AgentAddress(name); got != want || ok != (want != "") {
			t.Errorf("%s is at %q, want %q", name, got, want)
		}
	}
}

func TestBackupDefaults(t *testing.T) {
	want := model.BackupSpec{Service: "orders", Backup: model.Backup{
		Engine: model.EnginePgBackRest, Stanza: "orders", Schedule: model.Schedule{Cron: "0 2 * * *", Zone: "UTC"}, ArchiveTimeout: aMinute,
		Objectives: model.Objectives{RTO: aMinute, RPO: 2 * aMinute},
		Verify:     model.Verify{Schedule: model.Schedule{Cron: "0 4 1 * *", Zone: "UTC"}, Node: "db2"},
	}}
	wantSpec(t, withBackup(t, "{engine: pgbackrest, stanza: orders}",
		"database:", "database:\n      parameters: {archive_mode: on, archive_command: pgbackrest --stanza=orders archive-push %p}"), want)

	want.Backup.Engine, want.Backup.Stanza = model.EngineBuiltin, ""
	want.Backup.Repositories, want.Backup.Retain = []model.RepositoryName{"main"}, 35*aDay
	want.Repositories = map[model.RepositoryName]model.Repository{"main": {Region: "fortaleza", Path: "/srv/backups"}}
	wantSpec(t, withBackup(t, "{repositories: [main]}"), want)

	moved := mustParse(t, withBackup(t, "{repositories: [main]}", "home: sao-paulo", "home: fortaleza"))
	if node := moved.Services["orders"].Backup.Verify.Node; node != "db1" {
		t.Errorf("restore tests run on %s, in the home region", node)
	}
}

func TestOneMistakeAboutBackupsOneError(t *testing.T) {
	const (
		backup = "services.orders.backup"
		verify = backup + ".verify"
		aCron  = `expected a cron expression of five fields, such as "0 2 * * *", or off`
	)
	for _, test := range []struct{ old, new, want string }{
		{"repositories:", "repositorys:",
			`16: the file has the unknown key "repositorys" (did you mean "repositories"?); expected cluster, aws, regions, servers, zones, repositories, agents, proxies, notifications, runbooks, classes, services or drills`},
		{"path: /srv/backups, ", "", `17: repositories.main has neither "path" nor "s3"; expected one of them`},
		{"/srv/backups", "/srv/db2/backups",
			`17: repositories.main.path is "/srv/db2/backups"; expected a directory outside /srv/db2, which is the data_dir of db2`},
		{"  vault:", "  again: {path: /srv/backups/}\n  vault:",
			`18: repositories.again.path is "/srv/backups/", as is repositories.main.path on line 17; expected a directory of its own`},
		{"backups, region: fortaleza", "backups, region: mars",
			`17: repositories.main.region is "mars"; expected one of the regions: fortaleza, sao-paulo or virginia`},
		{"backups, region: fortaleza", "backups, region: virginia", `42: ` + backup +
			`.repositories[0] is "main" in virginia, whose jurisdiction is US; expected one within the service's residency: BR`},
		{"backups, region: fortaleza", "backups",
			`42: ` + backup + `.repositories[0] is "main", which has no region; expected one in a region within the service's residency: BR`},
		{"bucket: box", "bucket: s3://box",
			`21: repositories.vault.s3.bucket is "s3://boxoffice-backups"; expected the name of a bucket: 3 to 63 lower-case letters, digits, dots and hyphens`},
		{"prefix: production", "prefix: a/../b",
			`22: repositories.vault.s3.prefix is "a/../b"; expected a path of letters, digits and ._=- with no ".."`},
		{"prefix: production", "path_style: maybe", `22: repositories.vault.s3.path_style is "maybe"; expected true or false`},
		{"prefix: production", "external_id: abc",
			`22: repositories.vault.s3.external_id is set without role_arn; expected it only with a role to assume`},
		{"http://", "http://me:secret@",
			`23: repositories.vault.s3.endpoint has a user name or password in it; expected a URL with neither, since this file holds no secrets`},
		{"mode: governance, ", "", `26: repositories.vault.s3.object_lock lacks the required key "mode"`},
		{"agents:", "agents:\n  s1: {region: virginia, address: 'h:1'}",
			`29: a key of agents is "s1", as is a key of servers on line 12; expected a name of its own, since regions, servers, nodes, agents and proxies share one set of names`},
		{"127.0.2.4:7401", "127.0.2.1:7400",
			`29: agents.tester.address is "127.0.2.1:7400", as is servers.s2.address on line 13; expected an address of its own`},
		{"tester: {region: fortaleza", "tester: {region: virginia",
			`49: ` + verify + `.node is "tester" in virginia, whose jurisdiction is US; expected one within the service's residency: BR`},
		{"services:", "services:\n  web: {home: virginia, backup: {repositories: [main]}}",
			`32: services.web.backup is set, but the service has no database to back up`},
		{"[main, vault]", "[mian]",
			`42: ` + backup + `.repositories[0] is "mian"; expected one of the repositories: main or vault (did you mean "main"?)`},
		{"[main, vault]", "[main, main]",
			`42: ` + backup + `.repositories[1] is "main", as is ` + backup + `.repositories[0] on line 42; expected each repository once`},
		{"[main, vault]", "[]", `42: ` + backup + `.repositories has 0 repositories; expected 1 to 8`},
		{"repositories: [main, vault]", "engine: pgbackrest\n      stanza: a",
			`46: ` + backup + `.retain is set, but the pgbackrest engine does not use it`},
		{"30 2 * * *", "30 2 * *", `43: ` + backup + `.schedule is "30 2 * *"; ` + aCron + ` (expected exactly 5 fields, found 4: [30 2 * *])`},
		{"30 2 * * *", "0 0 30 2 *", `43: ` + backup + `.schedule is "0 0 30 2 *"; ` + aCron + ` (no such day ever comes)`},
		{"30 2 * * *", "TZ=UTC", `43: ` + backup + `.schedule is "TZ=UTC"; ` + aCron + ` (the time zone goes in time_zone)`},
		{"30 2 * * *", "@every 0s", `43: ` + backup + `.schedule is "@every 0s"; ` + aCron + ` (@every takes a duration from 1s to 365d)`},
		{"America/Sao_Paulo", "Local",
			`44: ` + backup + `.time_zone is "Local"; expected UTC, or the name of a time zone such as America/Sao_Paulo`},
		{"retain: 35d\n", "retain: 35\n", `45: ` + backup + `.retain is "35"; expected a duration with a unit (ms, s, m, h or d), such as 5s`},
		{"node: tester", "node: s1", `49: ` + verify + `.node is "s1"; expected one of the service's nodes, or an agent: db1, db2 or tester`},
		{"/srv/scratch", "/srv/db1",
			`50: ` + verify + `.scratch_dir is "/srv/db1"; expected a directory outside /srv/db1, which is the data_dir of db1`},
		{"50MB/s", "50Mb/s", `51: ` + verify + `.rate_limit is "50Mb/s"; expected a rate from 1kB/s to 100GB/s, such as 50MB/s`},
		{"has-orders", "amcheck", `53: ` + verify +
			`.checks[0].name is "amcheck"; expected another name, since manifest, heartbeat and amcheck are the checks of every test`},
		{"select count(*) > 0 from orders", " ",
			`53: ` + verify + `.checks[0].sql is " "; expected a query of at most 16 KiB of UTF-8 that gives true or false`},
	} {
		if _, err := Parse("f.yaml", []byte(backupExample(t, test.old, test.new))); err == nil || err.Error() != "f.yaml:"+test.want {
			t.Errorf("%s:\ngot:  %v\nwant: f.yaml:%s", test.new, err, test.want)
		}
	}
}

func TestBackupWarnings(t *testing.T) {
	wantLines(t, review.Warnings(mustParse(t,
		withBackup(t, "{repositories: [vault], schedule: off, retain: 6m, objectives: {rpo: 1m}, verify: {schedule: off}}"))),
		"orders has no schedule for backups, so each restore replays all the WAL since the last one taken by hand",
		"orders has no schedule for restore tests, so nothing shows that its backups work",
		"orders has no repository outside sao-paulo, so its backups would be lost with that region",
		"orders keeps its backups for only 6m",
		"orders may archive only every 1m, so its backups cannot be sure to meet their RPO of 1m")
	wantLines(t, review.Warnings(mustParse(t, withBackup(t, "{engine: pgbackrest, stanza: orders}"))),
		"orders uses pgBackRest, which needs archive_mode and archive_command; set them in database.parameters")
}

func TestDiffNamesChangesToBackups(t *testing.T) {
	wantLines(t, review.Diff(mustParse(t, backupExample(t)), mustParse(t, backupExample(t,
		"/srv/backups", "/mnt/backups", "[main, vault]", "[main]", "retain: 35d\n", "retain: 7d\n", `"0 4 1 * *"`, "off"))),
		"~ repositories.main.path: /srv/backups -> /mnt/backups",
		"- services.orders.backup.repositories: vault",
		"~ services.orders.backup.retain: 35d -> 7d",
		`- services.orders.backup.verify.schedule: {cron: "0 4 1 * *", time_zone: America/Sao_Paulo}`)
}
