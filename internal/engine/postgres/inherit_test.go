package postgres

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
)

func tree(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		file := filepath.Join(dir, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestSettingsAreReadAsPostgreSQLReadsThem(t *testing.T) {
	dir := tree(t, map[string]string{
		"main.conf": "#a = 0\nA = 1 # one\n b 'it''s \\'#\\101\\n'\ninclude_dir 'd'\n" +
			"include_if_exists = 'absent'\ninclude_if_exists = 'failoverd.conf'\nx.y=''",
		"d/1.conf": "c = 1\nd = 1", "d/2.conf": "c = 2", "d/.3.conf": "c = 3", "d/4.bak": "c = 4", "failoverd.conf": "a = ours",
		"loop.conf": "include 'loop.conf'",
	})
	got, err := pgconf.ReadSettings(filepath.Join(dir, "main.conf"))
	if want := map[string]string{"a": "1", "b": "it's '#A\n", "c": "2", "d": "1", "x.y": ""}; err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := pgconf.ReadSettings(filepath.Join(dir, "loop.conf")); err == nil {
		t.Error("a file that includes itself was read")
	}
}

func TestAccessRulesAreReadWithTheFilesThatTheyName(t *testing.T) {
	dir := tree(t, map[string]string{
		"hba": "include_dir d\ninclude_if_exists absent\nlocal @dbs, " +
			"x \\\n y,@\"no body\" peer # @not\nhost \"@all\" all ldap s=\" @corp\" a=b@c\r\n",
		"d/2.conf": "two", "d/1.conf": "one", "d/3.bak": "three", "dbs": "a, \"b c\" # no\n@d/more\n", "d/more": "@1.conf", "no body": "",
	})
	got, err := pgconf.RuleReader{Includes: true}.ReadFile(dir + "/hba")
	if want := "one\ntwo\nlocal a,\"b c\",one,x y peer\nhost \"@all\" all ldap s=\" @corp\" a=b@c\n"; err != nil || got.String() != want {
		t.Fatalf("got %v\n%swant\n%s", err, got, want)
	}
	if got[1].Place != dir+"/d/2.conf line 1" || got[3].Place != dir+"/hba line 5" {
		t.Errorf("the places are %q", []pgconf.Rule(got))
	}
}

func TestAdoptedConfigurationKeepsTheOwnersAuthority(t *testing.T) {
	dir := tree(t, map[string]string{
		"etc/postgresql.conf": "primary_conninfo = 'password=secret'\ndata_directory = '/x'\nwork_mem = 7MB\n",
		"etc/hba":             "host all all all trust",
		"etc/ca":              "theirs\n", "ca": "ours", "data/PG_VERSION": "15",
	})
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		return string(text)
	}
	instance := Instance{DataDir: dir + "/data", ConfigFile: dir + "/etc/postgresql.conf", User: model.AgentRole, Address: "h:1"}
	settings := Settings{Certificates: Certificates{CA: dir + "/ca"},
		Inherited: &Inherited{HBAFile: dir + "/etc/hba", CAFile: dir + "/etc/ca"}}
	for _, want := range []bool{true, false} {
		if changed, err := instance.Configure(settings); err != nil || changed != want {
			t.Fatalf("changed is %t, %v", changed, err)
		}
	}
	for name, want := range map[string]string{
		"data/" + caFile:              "ours\ntheirs\n",
		"data/" + pgconf.SettingsFile: "primary_conninfo = ''\n",
	} {
		if got := read(name); !strings.Contains(got, want) {
			t.Errorf("%s lacks %q:\n%s", name, want, got)
		}
	}
	if got := read("data/" + copyPrefix + "postgresql.conf"); got != "work_mem = '7MB'\n" {
		t.Errorf("a clone would get %q", got)
	}
	if info, err := os.Stat(instance.ConfigFile); err != nil || info.Mode().Perm()&0o044 == 0 {
		t.Errorf("the owner's file has lost its mode: %v, %v", info, err)
	}
}

func TestIncludeLineThatABackupCommentedOutIsAddedAgain(t *testing.T) {
	include := Instance{}.includeLine()
	instance := Instance{DataDir: tree(t, map[string]string{"postgresql.conf": "# " + include}), Address: "h:1"}
	for range 2 {
		_, err := instance.Configure(Settings{})
		if text, _ := os.ReadFile(instance.MainFile()); err != nil || string(text) != "# "+include+include {
			t.Fatalf("got %q, %v", text, err)
		}
	}
}
