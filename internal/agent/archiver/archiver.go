// Package archiver copies a node's log to the service's repositories.
//
// It uses no archive_command. Each repository has a replication slot on every
// node, which holds the log in pg_wal until the repository has it. So one that
// is down delays no other, the slots' cap bounds what it can cost in disk, and
// a standby still has whatever a lost primary did not copy.
package archiver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const queryTimeout = 10 * time.Second

// Node is a running instance as its agent last saw it.
type Node struct {
	postgres.Instance
	// Archiving is nil for a service with no backups.
	Archiving *model.Archiving
	SystemID  wal.SystemID
	// Lineage is the service's, which a standby may not have reached yet.
	Lineage wal.Lineage
	Primary bool
	// End is where the log is known to be whole up to. It is zero while the
	// instance is neither a primary nor a standby.
	End wal.Position
}

// Archiver is the archiving of one node.
type Archiver struct {
	Dir nodedir.Dir
	Log *slog.Logger
	// Node is set by the agent.
	Node watch.Value[Node]

	statuses watch.Value[map[model.RepositoryName]status]
	// listed has the flaws that the last listing of each repository showed, until its stream takes them.
	listed sync.Map
	// settings belongs to Run, and each entry to the repository's stream.
	settings map[model.RepositoryName]*settingsLog
	// One session serves every repository, since connections may be scarce.
	mu      sync.Mutex
	session *admin.Session
}

// Run archives until ctx ends.
func (a *Archiver) Run(ctx context.Context) {
	defer a.disconnect()
	a.settings = map[model.RepositoryName]*settingsLog{}
	for ctx.Err() == nil {
		node, err := a.Node.Until(ctx, func(n Node) bool { return n.End.LSN != 0 })
		if err != nil {
			return
		}
		var spec model.BackupSpec
		if node.Archiving != nil {
			spec = node.Archiving.Spec
		}
		// The last session may be with a server that has stopped, and until there are slots a checkpoint can pass the log.
		a.disconnect()
		err = a.query(ctx, func(ctx context.Context, s *admin.Session) error {
			return s.KeepArchiveSlots(ctx, spec.Backup.Repositories)
		})
		if err != nil {
			a.Log.Warn("cannot look at the slots that hold WAL for archiving", "error", err)
			watch.Sleep(ctx, time.Second, nil)
			continue
		}
		a.follow(ctx, node, spec)
	}
}

// follow runs the streams until the node's role, history or repositories change.
func (a *Archiver) follow(ctx context.Context, node Node, spec model.BackupSpec) {
	defer a.statuses.Set(nil)
	var streams sync.WaitGroup
	defer streams.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, name := range spec.Backup.Repositories {
		a.settings[name] = cmp.Or(a.settings[name], &settingsLog{})
		s := &stream{Archiver: a, name: name, spec: spec, settings: a.settings[name]}
		s.settings.renew()
		s.publish()
		streams.Go(func() { s.run(ctx) })
	}
	if spec.Backup.Traits().UsesArchiveCommand && node.Primary {
		streams.Go(func() { a.watchCommand(ctx, spec.Backup.Traits().OwnRepository) })
		streams.Go(func() { a.keepAnnotated(ctx, node, spec) })
	}
	_, _ = a.Node.Until(ctx, func(next Node) bool {
		return next.End.Timeline != node.End.Timeline || next.Primary != node.Primary || next.Instance != node.Instance ||
			(next.Archiving == nil) != (node.Archiving == nil) || (next.Archiving != nil && !reflect.DeepEqual(next.Archiving.Spec, spec))
	})
}

// query runs a function, which must be safe to repeat, in the archiver's session.
func (a *Archiver) query(ctx context.Context, do func(context.Context, *admin.Session) error) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if a.session != nil && !a.session.Broken() {
		// That somebody has ended an idle session shows only now.
		if err := do(ctx, a.session); err == nil || !a.session.Broken() || ctx.Err() != nil {
			return err
		}
	}
	if a.session, err = admin.Connect(ctx, a.Node.Get().Instance); err != nil {
		return err
	}
	return do(ctx, a.session)
}

func (a *Archiver) disconnect() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.session != nil {
		a.session.Close()
		a.session = nil
	}
}

// watchCommand reports on the user's own archive_command, which feeds pgBackRest.
func (a *Archiver) watchCommand(ctx context.Context, name model.RepositoryName) {
	for {
		found := status{ArchiveReport: model.ArchiveReport{Repository: name}}
		err := a.query(ctx, func(ctx context.Context, s *admin.Session) (err error) {
			found.Trouble, _, err = s.ArchiveCommand(ctx, 0)
			return err
		})
		if err == nil {
			a.statuses.Set(map[model.RepositoryName]status{name: found})
		}
		if !watch.Sleep(ctx, 2*time.Second, nil) {
			return
		}
	}
}

// Reports says how each repository is doing.
func (a *Archiver) Reports() (reports []model.ArchiveReport) {
	statuses, node := a.statuses.Get(), a.Node.Get()
	for _, name := range slices.Sorted(maps.Keys(statuses)) {
		reports = append(reports, statuses[name].report(node.End.LSN, time.Now()))
	}
	return reports
}

// Flush ends the primary's segment and waits until every repository has it.
// Those in trouble are not waited for, and if none has it the error is a refusal.
func (a *Archiver) Flush(ctx context.Context) error {
	node := a.Node.Get()
	if !node.Primary || node.Archiving == nil {
		return model.Errorf(model.CodeConflict, "%s is not a primary with backups", a.Dir.Identity.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, api.FlushWait)
	defer cancel()
	var position wal.LSN
	err := a.query(ctx, func(ctx context.Context, s *admin.Session) (err error) {
		position, err = s.SwitchWAL(ctx)
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot end the WAL segment: %w", err)
	}
	for {
		arrived, waiting, troubles := a.reached(ctx, node, position)
		if waiting && watch.Sleep(ctx, 20*time.Millisecond, nil) {
			continue
		}
		if arrived {
			return nil
		}
		return model.Errorf(model.CodeRefused, "the newest WAL has reached no repository: %v", errors.Join(append(troubles, ctx.Err())...))
	}
}

func (a *Archiver) reached(ctx context.Context, node Node, position wal.LSN) (arrived, waiting bool, troubles []error) {
	if node.Archiving.Spec.Backup.Traits().UsesArchiveCommand {
		var trouble string
		err := a.query(ctx, func(ctx context.Context, s *admin.Session) (err error) {
			if trouble, arrived, err = s.ArchiveCommand(ctx, position); trouble != "" {
				err = errors.New(trouble)
			}
			return err
		})
		return arrived, !arrived && err == nil, []error{err}
	}
	statuses := a.statuses.Get()
	for name, status := range statuses {
		if trouble := status.report(position, time.Now()).Trouble; status.next > position {
			arrived = true
		} else if trouble != "" {
			troubles = append(troubles, fmt.Errorf("%s: %s", name, trouble))
		} else {
			waiting = true
		}
	}
	return arrived, waiting || len(statuses) == 0, troubles
}
