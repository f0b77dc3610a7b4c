//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// awaitKeptTopology waits until a repository has the lab's topology file as it is now.
func (c cluster) awaitKeptTopology() {
	c.t.Helper()
	file := c.read(c.TopologyFile())
	for _, name := range lab.Repositories {
		c.await(fmt.Sprintf("%s to have the topology", name), func(context.Context) error {
			r := c.drctl("topology", "--from", c.RepositoryDir(name))
			return lab.Unless(r.stdout == file, r.stderr+r.stdout)
		})
	}
}

// loseEverything leaves only the repositories, and backup.key in the directory that it returns.
func (c cluster) loseEverything() (desk string) {
	c.t.Helper()
	desk = c.t.TempDir()
	c.killHosts(c.Members...)
	key := c.read(filepath.Join(c.NodeDir("admin"), "backup.key"))
	must.Do(c.t, os.WriteFile(filepath.Join(desk, "backup.key"), []byte(key), 0o600))
	// The awkward database has a directory for each host.
	for _, pattern := range []string{"nodes/*", "data/*", "scratch/host *", "failoverd.yaml"} {
		paths, err := filepath.Glob(filepath.Join(c.Dir, pattern))
		must.Do(c.t, err)
		for _, path := range paths {
			must.Do(c.t, os.RemoveAll(path))
		}
	}
	return desk
}

// startFrom copies the directories that drctl init made at a desk to the hosts, and starts the members.
func (c cluster) startFrom(desk string) cluster {
	c.t.Helper()
	c.runOutside("cp", "-a", filepath.Join(desk, "nodes"), filepath.Join(desk, "failoverd.yaml"), c.Dir).expect(exitDone)
	for _, m := range slices.Concat(c.Of(lab.Server), c.Of(lab.Agent)) {
		must.Do(c.t, c.HandOver(c.NodeDir(m.Name)))
	}
	client, err := c.Client()
	must.Do(c.t, err, c.Start(c.Members...))
	c.t.Cleanup(client.Close)
	c.client = client
	_, err = c.Leader(c.t.Context())
	must.Do(c.t, err)
	return c
}

// followRebuildPage runs every command of the page as it is written, but for the repository's path.
func (c cluster) followRebuildPage(desk string) cluster {
	c.t.Helper()
	return c.followRebuildPageFrom(desk, fmt.Sprintf("%q", c.RepositoryDir("main")))
}

// followRebuildPageFrom takes the repository in a shell's words.
func (c cluster) followRebuildPageFrom(desk, repository string, environment ...string) cluster {
	c.t.Helper()
	page := c.read("../docs/rebuild.md")
	script, commands := fmt.Sprintf("set -e; unset DRCTL_DIR; PATH=%q:$PATH; cd %q\n", filepath.Dir(drctl), desk), 0
	for _, variable := range environment {
		script += fmt.Sprintf("export %q\n", variable)
	}
	for _, block := range regexp.MustCompile("(?s)```(sh|text)\n(.*?)\n```").FindAllStringSubmatch(page, -1) {
		if block[1] == "text" {
			c.await("the status on the page", func(context.Context) error {
				said := c.runOutside("sh", "-c", script+"drctl status").stdout
				return lab.Unless(strings.Contains(strings.Join(strings.Fields(said), " "), block[2]), said)
			})
			continue
		}
		for line := range strings.Lines(block[2] + "\n") {
			if strings.HasPrefix(line, "export ") {
				script += line
				continue
			}
			line = strings.ReplaceAll(line, "/srv/backups", repository)
			c.runOutside("sh", "-c", script+line).expect(exitDone)
			if commands++; strings.HasPrefix(line, "drctl init ") {
				c = c.startFrom(desk)
			}
		}
	}
	equal(c.t, "commands on the page", commands, 7)
	return c
}

const rebuildDrills = `drills:
  from-nothing: {service: orders, kind: rebuild}
  at-once: {service: orders, kind: rebuild, expect: {rto: 1ms}}
`

func TestRebuildDrillMeasuresAndFindsWhatWouldStopARebuild(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Backups: true, Edit: appending(rebuildDrills)})
	c.awaitBackups(1)
	c.awaitKeptTopology()
	must.Do(t, c.client.FlushWAL(t.Context(), lab.Service))
	c.drctl("drill", "run", "at-once", "--yes").expect(exitFailed, "does not hold: RTO")
	must.Do(t, os.RemoveAll(filepath.Join(c.RepositoryDir("main"), "_cluster", "topology")))
	c.drctl("drill", "run", "from-nothing", "--yes").expect(exitFailed, "drctl backup run orders")
	c.drctl("backup", "run", "orders").expect(exitDone)
	c.awaitKeptTopology()
	c.drctl("drill", "run", "from-nothing", "--yes").expect(exitDone)
	c.drctl("drill", "list").expect(exitDone, "passed: a rebuild from main")
	equal(t, "the epoch", c.service().Epoch, 1)
}

func TestClusterIsRebuiltAsThePageSays(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Backups: true, Edit: appending(noTests + rebuildDrills)})
	c.awaitBackups(1)
	c.sql(lab.DB1, createSeats)
	before := c.now(lab.DB1)
	c.drctl("switchover", "orders", "--yes").expect(exitDone)
	c.sql(lab.DB2, "delete from seats where n > 500")
	c.applyEdited("cluster: boxoffice", "# Ask Ana.\ncluster: boxoffice", "ttl: 5s", "ttl: 4s")
	topology, epoch := c.read(c.TopologyFile()), c.service().Epoch
	equal(t, "the live topology", c.drctl("topology").expect(exitDone).stdout, topology)
	c.awaitKeptTopology()
	must.Do(t, c.client.FlushWAL(t.Context(), lab.Service))
	c.drctl("drill", "run", "from-nothing", "--yes").expect(exitDone, "a rebuild from mirror on a scratch copy took")

	desk := c.loseEverything()
	c.drctl("backup", "list", "--from", c.RepositoryDir("main")).expect(exitDone, "service orders", "restorable from")
	c.drctl("backup", "list", "shop", "--from", c.RepositoryDir("main")).expect(exitFailed, "no backup of shop")
	c = c.followRebuildPage(desk)

	equal(t, "the topology", c.read(c.TopologyFile()), topology)
	equal(t, "seats", c.sql(lab.DB1, "select count(*) from seats"), "500")
	equal(t, "the epoch has grown", c.service().Epoch > epoch, true)
	c.awaitBackups(1)
	c.drctl("initdb", "orders", "--yes").expect(exitFailed, "already has a database")
	alone := []string{"--from", c.RepositoryDir("mirror"), "--key", filepath.Join(desk, "backup.key"), "--to-time", before}
	equal(t, "seats before the loss", c.queryRestored("select count(*) from seats", alone...), "1000")
	c.writeEverywhere().requireFailover(lab.DB1, lab.DB2, c.killHosts(lab.DB1))
}

func TestServiceThatLostEveryCopyIsRestored(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Backups: true})
	c.awaitBackups(1)
	c.sql(lab.DB1, createSeats)
	must.Do(t, c.client.FlushWAL(t.Context(), lab.Service))
	c.killHosts(lab.DB1, lab.DB2)
	for _, node := range c.Of(lab.Agent) {
		c.emptyDataDir(node)
		c.copyAfresh(node)
	}
	must.Do(t, c.Start(lab.DB1, lab.DB2))
	c.awaitReason("drctl restore orders --replace")
	c.drctl("restore", "orders", "--replace", "--yes").expect(exitDone)
	c.awaitState(model.Protected)
	equal(t, "seats", c.sql(lab.DB1, "select count(*) from seats"), "1000")
}

func TestNewClusterStartsEmptyOnlyWhenToldTo(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Backups: true})
	c.awaitBackups(1)
	c.sql(lab.DB1, createSeats)
	must.Do(t, c.client.FlushWAL(t.Context(), lab.Service))
	old := c.sql(lab.DB1, "select system_identifier from pg_control_system()")
	topology := c.read(c.TopologyFile())
	desk := c.loseEverything()
	file, key := filepath.Join(desk, "failoverd.yaml"), filepath.Join(desk, "backup.key")
	must.Do(t, os.WriteFile(file, []byte(topology), 0o644))
	c.drctl("init", "-f", file, "--out", filepath.Join(desk, "nodes"), "--backup-key", key).expect(exitDone)

	mendMain, mendMirror := c.stall("main"), c.stall("mirror")
	c = c.startFrom(desk)
	must.Do(t, c.Apply(t.Context()))
	c.awaitReason("permission denied")
	mendMain()
	mendMirror()
	c.awaitReason("has backups of it; to bring it back")
	c.drctl("initdb", "orders", "--yes").expect(exitDone)
	c.awaitBackups(1)
	equal(t, "tables in the new database", c.sql(lab.DB1, "select count(*) from pg_tables where tablename = 'seats'"), "0")
	c.drctl("backup", "list", "--from", c.RepositoryDir("main")).expect(exitDone, old+", an earlier one")
	equal(t, "seats in the old one", c.queryRestored("select count(*) from seats", "--system-id", old), "1000")
}

func TestRebuildThatFailsLeavesEveryWayOut(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Backups: true, Edit: appending(noTests)})
	c.awaitBackups(1)
	c.sql(lab.DB1, createSeats)
	topology := c.read(c.TopologyFile())
	// failRebuild loses the cluster, and returns the status of a new one whose restore has failed.
	failRebuild := func() result {
		t.Helper()
		must.Do(t, c.client.FlushWAL(t.Context(), lab.Service))
		desk := c.loseEverything()
		must.Do(t, os.WriteFile(filepath.Join(desk, "failoverd.yaml"), []byte(topology), 0o644))
		atDesk := func(args ...string) result {
			return c.runOutside("env", append([]string{"-C", desk, drctl}, args...)...)
		}
		atDesk("init", "-f", "failoverd.yaml", "--out", "nodes", "--backup-key", "backup.key").expect(exitDone)
		c = c.startFrom(desk)
		atDesk(c.awaitSaid("no services yet", "status").printed("no services yet")...).expect(exitDone)
		c.awaitReason("has backups of it; to bring it back")
		t.Run("while every backup is damaged", func(t *testing.T) {
			for _, name := range lab.Repositories {
				parts, err := filepath.Glob(filepath.Join(c.RepositoryDir(name), "orders", "*", "data", "*", "00000000"))
				must.Do(t, err)
				for _, part := range parts {
					replaced(t, part, func(content []byte) []byte { content[len(content)/2] ^= 1; return content })
				}
			}
			c.in(t).drctl("restore", "orders", "--replace", "--yes").expect(exitFailed, "run 1 was rolled back", "damaged")
		})
		return c.awaitSaid("to start with an empty database", "status")
	}

	t.Log("another restore")
	c.follow(failRebuild(), "to bring it back").expect(exitDone)
	c.awaitState(model.Protected)
	equal(t, "seats", c.sql(lab.DB1, "select count(*) from seats"), "1000")

	t.Log("a copy that is put in place by hand")
	status := failRebuild()
	copied := filepath.Join(c.ScratchDir(), "copy")
	c.drctl("restore", "orders", "--into", copied, "--bin-dir", c.Postgres).expect(exitDone)
	must.Do(t, os.RemoveAll(c.DataDir(lab.DB1)), os.Rename(copied, c.DataDir(lab.DB1)))
	c.follow(c.awaitSaid("what taking it over would change", "status"), "would change").expect(exitDone, "dry run")
	c.follow(status, "to start with an empty database").expect(exitFailed, "not known to be empty")
	c.follow(c.follow(status, "to bring it back").expect(exitRefused), "to use it").expect(exitDone, "adopted orders")
	c.awaitState(model.Protected)
	c.awaitBackups(1)
	equal(t, "seats", c.sql(lab.DB1, "select count(*) from seats"), "1000")

	t.Log("an empty database, which nobody but a person makes")
	status = failRebuild()
	equal(t, "the epoch", c.service().Epoch, 0)
	c.follow(status, "to start with an empty database").expect(exitDone)
	c.awaitState(model.Protected)
	equal(t, "tables", c.sql(lab.DB1, "select count(*) from pg_tables where tablename = 'seats'"), "0")
}
