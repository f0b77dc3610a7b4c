package backup

import (
	"context"
	"io"
	"time"
)

// Store holds a repository's objects under keys whose parts are separated by
// slashes. Every method is safe for concurrent use, also from several hosts, and
// returns when its context ends, as do the readers that it hands out.
//
// Package storetest checks an implementation.
type Store interface {
	// Put creates an object, whole and durably or not at all. If the key is taken
	// it changes nothing and returns [ErrExists]. The caller may reuse data once
	// Put has returned nil or ErrExists; after any other error it must not.
	Put(ctx context.Context, key string, data []byte) error
	// Get opens an object, or returns [ErrNotFound].
	Get(ctx context.Context, key string) (io.ReadCloser, error)
	// List returns, in no particular order, every object at any depth whose key
	// begins with prefix. A listing that is not complete is an error.
	List(ctx context.Context, prefix string) ([]Object, error)
	// Folders returns the names of the folders directly below prefix, which ends in
	// a slash.
	Folders(ctx context.Context, prefix string) ([]string, error)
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
