package backup

import (
	"context"
	"time"
)

// Store holds a repository's objects under keys whose parts are separated by
// slashes. Every method is safe for concurrent use, also from several hosts, and
// returns when its context ends.
type Store interface {
	// Put creates an object, whole and durably or not at all. If the key is taken
	// it changes nothing and returns [ErrExists]. The caller never changes data
	// afterwards.
	Put(ctx context.Context, key string, data []byte) error
	// Get returns an object's first limit bytes, or [ErrNotFound].
	Get(ctx context.Context, key string, limit int) ([]byte, error)
	// List returns, in no particular order, every object at any depth in a folder,
	// whose name ends in a slash. A listing that is not complete is an error.
	List(ctx context.Context, folder string) ([]Object, error)
	// Folders returns the names of the folders directly below a folder.
	Folders(ctx context.Context, folder string) ([]string, error)
	// Delete removes an object, or returns [ErrLocked] and leaves it readable. A
	// key that does not exist is no error.
	Delete(ctx context.Context, key string) error
}

// Object is an entry in a listing.
type Object struct {
	Key      string
	Size     int64
	Modified time.Time
}
