// Package repository keeps base backups and WAL in a store, and lists, checks, mends, expires and reads them.
//
// Writing, listing and expiring need only the public half of the key. An object
// is never changed once written. docs/backup-format.md describes the format.
package repository

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/core/model"
)

const (
	// callTimeout bounds one call to a store, and listTimeout one listing.
	callTimeout = 3 * time.Minute
	listTimeout = 15 * time.Minute
	// defaultPatience is how long a silent repository may hold up the others.
	defaultPatience = 20 * time.Second
	// MaxPushes bounds the memory that a repository's uploads of WAL take.
	MaxPushes = 4
	// smallCalls is how many headers are read, or objects deleted, at once.
	smallCalls = 16
)

// Repository holds the archives of any number of databases.
type Repository struct {
	name     string
	store    backup.Store
	key      seal.Key
	pushes   *semaphore.Weighted
	patience time.Duration
}

// Open does no I/O. The name is for messages and results.
func Open(name string, store backup.Store, key seal.Key) *Repository {
	return &Repository{name, store, key, semaphore.NewWeighted(MaxPushes), defaultPatience}
}

// Archive is one database's backups and WAL in one repository. It is safe for
// concurrent use, also from several hosts.
type Archive struct {
	repo    *Repository
	service string
	system  backup.SystemID
	prefix  string
	claimed atomic.Bool
}

// Archive does no I/O. An archive comes into being with its first object.
func (r *Repository) Archive(service string, id backup.SystemID) *Archive {
	return &Archive{repo: r, service: service, system: id, prefix: url.PathEscape(service) + "/" + url.PathEscape(string(id)) + "/"}
}

// Services lists, in order, the names under which a repository may have archives.
func (r *Repository) Services(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	folders, err := r.store.Folders(ctx, "")
	if err != nil {
		return nil, fmt.Errorf("repository %s: %w", r.name, err)
	}
	slices.Sort(folders)
	return slices.DeleteFunc(folders, func(name string) bool { return name+"/" == documentsFolder }), nil
}

// Systems lists the databases that a service has had, the one with the newest
// backup first.
func (r *Repository) Systems(ctx context.Context, service string) ([]backup.SystemID, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	folders, err := r.store.Folders(ctx, url.PathEscape(service)+"/")
	if err != nil {
		return nil, fmt.Errorf("repository %s: %w", r.name, err)
	}
	var systems []backup.SystemID
	newest := map[backup.SystemID]string{}
	for _, folder := range folders {
		if strings.Trim(folder, "0123456789") != "" {
			continue
		}
		system := backup.SystemID(folder)
		archive := r.Archive(service, system)
		objects, err := archive.list(ctx, backupsFolder)
		if err != nil {
			return nil, err
		}
		// An earlier database must not pass for the newest because a manifest is lost.
		listed := manifestIDs(objects)
		lost, err := archive.lostManifests(ctx, listed)
		if err != nil && len(listed) == 0 {
			return nil, err
		}
		for _, id := range lost {
			listed[id] = time.Unix(0, 0)
		}
		for id, arrived := range listed {
			// The store's clock only settles a tie, as copying a repository resets it.
			newest[system] = max(newest[system], fmt.Sprintf("%s %020d", id[:len(idTimeLayout)], arrived.UnixNano()))
		}
		systems = append(systems, system)
	}
	slices.SortFunc(systems, func(a, b backup.SystemID) int { return cmp.Or(cmp.Compare(newest[b], newest[a]), cmp.Compare(b, a)) })
	return systems, nil
}

// Repository returns the name of the repository.
func (a *Archive) Repository() string { return a.repo.name }

// Key is the one that the archive's objects are encrypted for.
func (a *Archive) Key() seal.Key { return a.repo.key }

// Patience is how long the archive may be silent while it holds up others.
func (a *Archive) Patience() time.Duration { return a.repo.patience }

// MarkVerified records that a backup has passed a restore test.
func (a *Archive) MarkVerified(ctx context.Context, id backup.ID) error {
	if !validID(id) {
		return fmt.Errorf("%q is not the id of a backup", id)
	}
	if _, err := a.header(ctx, manifestName(id)); err != nil {
		return err
	}
	return a.note(ctx, seal.Header{Name: verifiedName(id)})
}

// about says where err happened.
func (a *Archive) about(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("repository %s: %s%s: %w", a.repo.name, a.prefix, name, err)
}

func (a *Archive) put(ctx context.Context, name string, data []byte) error {
	if err := a.Claim(ctx); err != nil {
		return err
	}
	return a.store(ctx, name, data)
}

func (a *Archive) store(ctx context.Context, name string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return a.about(name, a.repo.store.Put(ctx, a.prefix+name, data))
}

// Ensure stores an object whose name settles its content. Finding it there is no
// error: a store that retries can meet its own first attempt.
func (a *Archive) Ensure(ctx context.Context, name string, data []byte) error {
	if err := a.put(ctx, name, data); !errors.Is(err, backup.ErrExists) {
		return err
	}
	return nil
}

// note stores an object that is only a header.
func (a *Archive) note(ctx context.Context, h seal.Header) error {
	line, err := h.Line()
	if err != nil {
		return err
	}
	return a.Ensure(ctx, h.Name, line)
}

func (a *Archive) get(ctx context.Context, name string, limit int) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	data, err := a.repo.store.Get(ctx, a.prefix+name, limit)
	return data, a.about(name, err)
}

func (a *Archive) has(ctx context.Context, name string) (bool, error) {
	_, err := a.get(ctx, name, 1)
	if errors.Is(err, backup.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// list returns the objects in a folder by their names within the archive.
func (a *Archive) list(ctx context.Context, folder string) ([]backup.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	objects, err := a.repo.store.List(ctx, a.prefix+folder)
	for i := range objects {
		objects[i].Key = strings.TrimPrefix(objects[i].Key, a.prefix)
	}
	return objects, a.about(folder, err)
}

// Holding counts a damaged backup too, since that shows that there was a database.
func (r *Repository) Holding(ctx context.Context, service string) (model.NewestBackup, error) {
	systems, err := r.Systems(ctx, service)
	if err != nil || len(systems) == 0 {
		return model.NewestBackup{}, err
	}
	// With no key, the backups of any key count.
	inv, err := Open(r.name, r.store, seal.Key{}).Archive(service, systems[0]).inventory(ctx, false)
	if err != nil || len(inv.backups)+len(inv.damaged) == 0 {
		return model.NewestBackup{}, err
	}
	holding := model.NewestBackup{SystemID: systems[0], Timeline: max(1, inv.highest())}
	for _, b := range inv.backups {
		if b.Finished.After(holding.BackedUp) {
			holding.BackedUp, holding.OtherKey = b.Finished, b.header.Recipient != r.key.String()
		}
	}
	return holding, nil
}
