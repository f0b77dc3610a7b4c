//go:build e2e

package e2e

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

type damage struct {
	what, files string
	do          func(content []byte) []byte
}

const raftPage = 4096

var raftDamages = []damage{
	{"the log is cut short", "raft.db", func(content []byte) []byte { return content[:3*raftPage] }},
	{"the log's header is zeros", "raft.db", func(content []byte) []byte { clear(content[:2*raftPage]); return content }},
	{"the log's pages are zeros", "raft.db", func(content []byte) []byte { clear(content[2*raftPage:]); return content }},
	{"a bit of the log's entries has flipped", "raft.db", func(content []byte) []byte {
		return bytes.ReplaceAll(content, []byte("orders"), []byte("orderr"))
	}},
	{"the snapshots are cut short", "snapshots/*/state.bin", func(content []byte) []byte { return content[:len(content)/2] }},
	{"the snapshots' descriptions are empty", "snapshots/*/meta.json", func([]byte) []byte { return nil }},
}

func (c cluster) damage(server lab.Member, d damage) {
	files, err := filepath.Glob(filepath.Join(c.NodeDir(server.Name), "state", "raft", d.files))
	must.Do(c.t, err)
	for _, file := range files {
		content, err := os.ReadFile(file)
		must.Do(c.t, err, os.WriteFile(file, d.do(content), 0o600))
	}
}

func (x *chaos) damageRaft(server lab.Member) mend {
	d := pick(x, raftDamages...)
	x.say("    on %s, %s", server.Name, d.what)
	x.killHosts(server)
	x.damage(server, d)
	must.Do(x.t, x.Start(server))
	return func() error { return nil }
}
