package backup

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/jackc/pgx/v5"
)

type Repository struct{}
type Archive struct{}

func Open(name string, store Store, key Key) *Repository         { return nil }
func (*Repository) Archive(service string, id SystemID) *Archive { return nil }
func (*Repository) Systems(ctx context.Context, service string) ([]SystemID, error) {
	return nil, errors.ErrUnsupported
}
func (*Archive) Repository() string                             { return "" }
func (*Archive) PushWAL(ctx context.Context, path string) error { return errors.ErrUnsupported }
func (*Archive) HasWAL(ctx context.Context, name string) (bool, error) {
	return false, errors.ErrUnsupported
}
func (*Archive) FetchWAL(ctx context.Context, name string, w io.Writer) error {
	return errors.ErrUnsupported
}
func (*Archive) MarkVerified(ctx context.Context, id ID) error { return errors.ErrUnsupported }
func (*Archive) Catalog(context.Context, Lineage) (Catalog, error) {
	return Catalog{}, errors.ErrUnsupported
}
func (*Archive) Expire(context.Context, Lineage, time.Duration, time.Time) (Expired, error) {
	return Expired{}, errors.ErrUnsupported
}

type Database struct {
	Node      string
	Connect   func(context.Context) (*pgx.Conn, error)
	SwitchWAL func(context.Context) error
}
type TakeOptions struct {
	Workers  int
	Progress func(done, total int64)
}
type Outcome struct {
	Repository string
	Backup     Backup
	Err        error
}

func Take(context.Context, Database, []*Archive, TakeOptions) ([]Outcome, error) {
	return nil, errors.ErrUnsupported
}
func NewSource(archives ...*Archive) Source { return nil }
