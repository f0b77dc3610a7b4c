package nodedir

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func example() model.Topology {
	return must.Get(config.Parse("example", must.Get(os.ReadFile("../../../examples/one-database.yaml"))))
}

func initialised(t *testing.T, topology model.Topology) string {
	out := filepath.Join(t.TempDir(), "nodes")
	must.Get(Init(topology, out, Options{}))
	return out
}

func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	must.Do(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = string(must.Get(os.ReadFile(filepath.Join(dir, path))))
		}
		return err
	}))
	return files
}

func TestInitMakesADirectoryForEveryone(t *testing.T) {
	out := initialised(t, example())
	for name, role := range map[model.MemberName]model.Role{
		"s1": model.RoleServer, "s3": model.RoleServer, "db2": model.RoleAgent,
		"admin": model.RoleAdmin, "operator": model.RoleOperator, "viewer": model.RoleViewer,
	} {
		dir := must.Get(Open(filepath.Join(out, string(name))))
		if dir.Identity != (model.Identity{Role: role, Name: name}) || dir.Cluster != "boxoffice" || dir.Servers["s2"] != "127.0.2.1:7400" {
			t.Errorf("%s: got %+v", name, dir)
		}
		for path, want := range map[string]bool{
			dir.StateDir(): false, dir.HooksDir(): role.IsMember(), filepath.Join(dir.Path, caKeyFile): role == model.RoleAdmin,
		} {
			if _, err := os.Stat(path); (err == nil) != want {
				t.Errorf("%s should exist: %t; got %v", path, want, err)
			}
		}
	}
	must.Do(t, checkPrivate(filepath.Join(out, "admin", caKeyFile)))
	if s1 := must.Get(Open(filepath.Join(out, "s1"))); s1.Address != "127.0.1.1:7400" || s1.DNS != "127.0.1.1:5353" {
		t.Errorf("got %+v", s1)
	}
	leaf := must.Get(must.Get(Open(filepath.Join(out, "db1"))).Credentials.ServerTLS().GetCertificate(nil)).Leaf
	must.Do(t, leaf.VerifyHostname("127.0.1.2"))
	must.Do(t, leaf.VerifyHostname("db.dr.example.com"))
}

func TestInitAgainChangesOnlyWhatItMust(t *testing.T) {
	topology := example()
	out := initialised(t, topology)
	must.Do(t, os.Mkdir(filepath.Join(out, "s1", "state"), 0o700))
	must.Do(t, os.WriteFile(filepath.Join(out, "s1", "state", "raft.db"), []byte("history"), 0o600))
	before := contents(t, out)

	nodes := topology.Services["orders"].Nodes()
	nodes["db3"] = model.Node{Region: "fortaleza", Address: "127.0.2.3:7401", Postgres: "127.0.2.3:5432"}
	nodes["db2"] = model.Node{Region: "fortaleza", Address: "127.0.2.2:7401", Postgres: "db2.example.com:5432"}
	s3 := topology.Servers["s3"]
	s3.Health = "127.0.3.1:8080"
	topology.Servers["s3"] = s3
	changes := map[model.MemberName]Change{}
	for _, entry := range must.Get(Init(topology, out, Options{})).Dirs {
		if entry.Change != Unchanged {
			changes[entry.Name] = entry.Change
			must.Get(Open(entry.Path))
		}
	}
	if want := (map[model.MemberName]Change{"db2": Updated, "db3": Created, "s3": Updated}); !maps.Equal(changes, want) {
		t.Errorf("got %v, want %v", changes, want)
	}
	after := contents(t, out)
	maps.DeleteFunc(before, func(path, content string) bool { return after[path] == content })
	if got, want := slices.Sorted(maps.Keys(before)), []string{"db2/node.crt", "s3/node.json"}; !slices.Equal(got, want) {
		t.Errorf("rewrote %v, want %v", got, want)
	}
}

func TestInitRefusesAndChangesNothing(t *testing.T) {
	for want, spoil := range map[string]func(*model.Topology, string){
		`holds the directories of cluster "boxoffice", not "bank"`: func(topology *model.Topology, _ string) { topology.Cluster = "bank" },
		"the authority that issued it is gone": func(_ *model.Topology, out string) {
			must.Do(t, os.RemoveAll(filepath.Join(out, "admin")))
		},
		"belongs to agent:db1, not server:db1": func(topology *model.Topology, _ string) {
			topology.Services, topology.Servers["db1"] = nil, model.Server{Address: "127.0.0.1:1"}
		},
	} {
		topology := example()
		out := initialised(t, topology)
		spoil(&topology, out)
		before := contents(t, out)
		_, err := Init(topology, out, Options{})
		must.Fail(t, err, want)
		if !maps.Equal(before, contents(t, out)) {
			t.Errorf("%s: files changed", want)
		}
	}
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	bank := example()
	bank.Cluster = "bank"
	out, other := initialised(t, example()), initialised(t, bank)

	_, err := Open(out)
	must.Fail(t, err, out+" is not a node directory")

	key := filepath.Join(out, "s1", keyFile)
	must.Do(t, os.Chmod(key, 0o644))
	_, err = Open(filepath.Join(out, "s1"))
	must.Fail(t, err, "(mode 0644); run: chmod 600 "+key)

	must.Do(t, os.Rename(filepath.Join(other, "s2", caFile), filepath.Join(out, "s2", caFile)))
	_, err = Open(filepath.Join(out, "s2"))
	must.Fail(t, err, `from another cluster, "boxoffice"`, `not from cluster "bank"`)

	must.Do(t, os.Rename(filepath.Join(out, "db1", manifestFile), filepath.Join(out, "db2", manifestFile)))
	_, err = Open(filepath.Join(out, "db2"))
	must.Fail(t, err, "node.json is for agent:db1", "node.crt is for agent:db2")
}
