package repositories

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
)

const (
	documentFormat  = 1
	topologySubject = "topology"
)

// envelope is how every document is stored.
type envelope[T any] struct {
	Format int `json:"format"`
	Value  T   `json:"value"`
}

// Kept is a document as it was read.
type Kept[T any] struct {
	Value   T
	Written time.Time
	// Skipped says why newer versions could not be read.
	Skipped error
}

func (s *Set) serviceSubject(id backup.SystemID) string {
	return fmt.Sprintf("services/%s/%s", s.spec.Service, id)
}

// KeepTopology stores a topology file beside the backups.
func (s *Set) KeepTopology(ctx context.Context, name model.RepositoryName, file api.TopologyFile) error {
	return put(ctx, s, name, topologySubject, file)
}

// Topology returns the newest one that the key can read.
func (s *Set) Topology(ctx context.Context, name model.RepositoryName) (Kept[api.TopologyFile], error) {
	return get[api.TopologyFile](ctx, s, name, topologySubject)
}

// KeepRecord stores what a new cluster must know of a database to go on with it.
func (s *Set) KeepRecord(ctx context.Context, name model.RepositoryName, id backup.SystemID, record model.ServiceRecord) error {
	return put(ctx, s, name, s.serviceSubject(id), record)
}

// Record returns the newest one that the key can read.
func (s *Set) Record(ctx context.Context, name model.RepositoryName, id backup.SystemID) (Kept[model.ServiceRecord], error) {
	return get[model.ServiceRecord](ctx, s, name, s.serviceSubject(id))
}

// Services lists those that a repository may have backups of, whichever service the set is for.
func (s *Set) Services(ctx context.Context, name model.RepositoryName) (services []model.ServiceName, err error) {
	opened, err := s.repository(ctx, name)
	if err != nil {
		return nil, err
	}
	folders, err := opened.Services(ctx)
	for _, folder := range folders {
		if model.IsName(folder) {
			services = append(services, model.ServiceName(folder))
		}
	}
	return services, err
}

func put[T any](ctx context.Context, s *Set, name model.RepositoryName, subject string, value T) error {
	opened, err := s.repository(ctx, name)
	if err != nil {
		return err
	}
	content, err := json.Marshal(envelope[T]{documentFormat, value})
	if err != nil {
		return err
	}
	return opened.PutDocument(ctx, subject, content)
}

func get[T any](ctx context.Context, s *Set, name model.RepositoryName, subject string) (Kept[T], error) {
	opened, err := s.repository(ctx, name)
	if err != nil {
		return Kept[T]{}, err
	}
	document, err := opened.Document(ctx, subject)
	if err != nil {
		return Kept[T]{}, err
	}
	var stored envelope[T]
	if err = json.Unmarshal(document.Content, &stored); stored.Format > documentFormat {
		err = fmt.Errorf("it has format %d, which a later release wrote; upgrade this program", stored.Format)
	}
	if err != nil {
		return Kept[T]{}, fmt.Errorf("repository %s: %s: %w", name, subject, err)
	}
	return Kept[T]{stored.Value, document.Written, document.Skipped}, nil
}
