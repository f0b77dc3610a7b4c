package agent

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/agent/instance"
	"github.com/failoverd/failoverd/internal/agent/kept"
	"github.com/failoverd/failoverd/internal/agent/rejoin"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// measureEvery is long because a kept directory changes only if a person starts it, and may have millions of files.
const measureEvery = 10 * time.Minute

// keptDirs are the data directories that the node has set aside.
type keptDirs struct {
	watch.Value[[]model.KeptDir]
	// dooming makes the checks and the renames of one order a single step.
	dooming sync.Mutex
}

// inUse are the directories that no removal may touch.
func (p *process) inUse() []string { return []string{p.postgres().DataDir, p.dir.Path} }

// watchKept reports the kept directories, and deletes those that are doomed.
func (p *process) watchKept(ctx context.Context) {
	type measure struct {
		bytes int64
		at    time.Time
	}
	var measures map[kept.Dir]measure
	troubles := map[string]string{}
	for watch.Sleep(ctx, 500*time.Millisecond, nil) {
		dirs, before := p.listKept(), measures
		var found []model.KeptDir
		measures = map[kept.Dir]measure{}
		for _, dir := range dirs {
			// Until it is old, the copy of a restore may be growing.
			age := time.Since(before[dir].at)
			growing := dir.Restored && time.Since(dir.Since) < 24*time.Hour
			if measures[dir] = before[dir]; age > measureEvery || growing && age > 10*time.Second {
				measures[dir] = measure{dir.Size(), time.Now()}
			}
			found = append(found, model.KeptDir{
				Node: p.name, Path: dir.Path, Since: dir.Since, Bytes: measures[dir].bytes, KeptOrigin: dir.Origin(),
				Removing: dir.Removing, Trouble: troubles[dir.Path],
			})
		}
		p.kept.Set(found)
		clear(troubles)
		for _, dir := range slices.DeleteFunc(dirs, func(dir kept.Dir) bool { return !dir.Removing }) {
			if err := dir.Delete(ctx, p.inUse()); err != nil {
				troubles[dir.Path] = err.Error()
			} else {
				p.log.Info("removed a kept data directory", "path", dir.Path)
			}
		}
		if len(troubles) > 0 && slices.ContainsFunc(found, func(dir model.KeptDir) bool { return dir.Trouble != "" }) {
			watch.Sleep(ctx, instance.MaintenanceEvery, nil)
		}
	}
}

// listKept leaves out a restored copy that is about to take the live one's place.
func (p *process) listKept() []kept.Dir {
	live, a := p.postgres(), p.assignments.Get()
	if live.DataDir == "" {
		return nil
	}
	return slices.DeleteFunc(kept.List(live), func(dir kept.Dir) bool {
		return a.Restored && !dir.Removing && dir.Path == live.RestoredDir(a.Lineage.Current())
	})
}

func (p *process) removeKept(_ context.Context, r api.Request[api.RemoveKeptOrder]) (api.Empty, error) {
	p.kept.dooming.Lock()
	defer p.kept.dooming.Unlock()
	var chosen []kept.Dir
	dirs := p.listKept()
	for _, path := range r.Body.Paths {
		at := slices.IndexFunc(dirs, func(dir kept.Dir) bool { return dir.Path == path })
		if at < 0 {
			return api.Empty{}, model.Errorf(model.CodeNotFound, "%s keeps no directory %.200q", p.name, path)
		}
		rejoining := rejoin.Node{Instance: p.postgres(), ProgressFile: instance.RejoinFile(p.dir)}
		if err := cmp.Or(dirs[at].Check(append(p.inUse(), r.Body.DataDirs...)), rejoining.Needs(path)); err != nil {
			return api.Empty{}, model.Errorf(model.CodeConflict, "on %s, %v", p.name, err)
		}
		chosen = append(chosen, dirs[at])
	}
	for _, dir := range chosen {
		if r.Body.DryRun {
			break
		} else if err := dir.MarkForRemoval(); err != nil {
			return api.Empty{}, err
		}
	}
	return api.Empty{}, nil
}
