package adopt

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWhatElseWouldStartAnInstanceIsAnObstacle(t *testing.T) {
	const (
		group   = "/proc/42/cgroup"
		debian  = "0::/system.slice/system-postgresql.slice/postgresql@15-main.service\n"
		start   = "/etc/postgresql/15/main/start.conf"
		enabled = "/etc/systemd/system/multi-user.target.wants/postgresql-15.service"
		mask    = "/etc/systemd/system/postgresql@15-main.service"
	)
	type files = map[string]string
	for name, test := range map[string]struct {
		files files
		want  string
	}{
		"started by hand":  {files{group: "0::/user.slice/user-26.slice/session-3.scope\n", start: "# auto\nmanual\n"}, ""},
		"started over ssh": {files{group: "0::/system.slice/ssh.service\n"}, ""},
		"started by a release": {files{group: "0::/system.slice/agent.service\n", "/proc/self/cgroup": "0::/system.slice/agent.service\n"},
			""},
		"in a unit":                {files{group: debian}, "sudo systemctl mask postgresql@15-main.service"},
		"in a unit, with cgroup 1": {files{group: "2:cpu:/\n1:name=systemd:/system.slice/patroni.service\n"}, "as patroni.service"},
		"in a masked unit":         {files{group: debian, start: "auto\n", mask: os.DevNull}, ""},
		"started at boot":          {files{start: "# comment\nauto\n"}, "says auto"},
		"in an enabled unit":       {files{enabled: "[Service]\nEnvironment=PGDATA=/srv/data/\n"}, "as postgresql-15.service"},
		"in a unit's override": {files{enabled: "", "/etc/systemd/system/postgresql-15.service.d/a.conf": "Environment=PGDATA=/srv/data"},
			"as postgresql-15.service"},
		"beside another's unit": {files{enabled: "[Service]\nEnvironment=PGDATA=/srv/data2\n"}, ""},
	} {
		root := t.TempDir()
		for path, content := range test.files {
			err := os.MkdirAll(filepath.Dir(root+path), 0o700)
			if content == os.DevNull {
				err = cmp.Or(err, os.Symlink(content, root+path))
			} else {
				err = cmp.Or(err, os.WriteFile(root+path, []byte(content), 0o600))
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		got := strings.Join(host(root).managers(42, "/srv/data", "/etc/postgresql/15/main/postgresql.conf"), "\n")
		if (got == "") != (test.want == "") || !strings.Contains(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestTheCommandLineBecomesSettings(t *testing.T) {
	options, dir, err := parseOptions(`/opt/my pg/postgres "-D" "/etc/pg" "-p5433" "-i" "-k" "/a b" ` +
		`"-c" "Work_Mem=7MB" "--search-path=a, b"` + "\n")
	want := map[string]string{"port": "5433", "listen_addresses": "*", "unix_socket_directories": "/a b",
		"work_mem": "7MB", "search_path": "a, b"}
	if err != nil || dir != "/etc/pg" || !maps.Equal(options, want) {
		t.Errorf("got %v in %s, %v", options, dir, err)
	}
	if _, _, err := parseOptions(`postgres "-b"`); !strings.Contains(fmt.Sprint(err), "the option -b") {
		t.Errorf("an unknown option gives %v", err)
	}
}

func TestTheNodesAddressJoinsTheOwners(t *testing.T) {
	for own, want := range map[string]string{
		"": "10.0.0.5", "*": "*", "0.0.0.0": "0.0.0.0", "localhost": "localhost,10.0.0.5", "::1, 10.0.0.5": "::1, 10.0.0.5", "::": "::,10.0.0.5",
	} {
		if got := listening(own, "10.0.0.5"); got != want {
			t.Errorf("%q gives %q, want %q", own, got, want)
		}
	}
}
