package storetest

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/failoverd/failoverd/backup"
)

// Call names a method of a store.
type Call string

// The calls. A listing of folders is a List too.
const (
	CallPut    Call = "put"
	CallGet    Call = "get"
	CallList   Call = "list"
	CallDelete Call = "delete"
)

// Memory is a store whose faults a test chooses. Its zero value is empty. Set its
// fields only while it is idle.
type Memory struct {
	// Before, if set, runs ahead of every call, and fails it by returning an error.
	Before func(ctx context.Context, call Call, key string) error
	// Now, if not zero, is when objects are said to be written.
	Now time.Time

	mu      sync.Mutex
	objects map[string]stored
}

type stored struct {
	data    []byte
	written time.Time
}

func (m *Memory) do(ctx context.Context, call Call, key string, work func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if m.Before != nil {
		if err := m.Before(ctx, call, key); err != nil {
			return err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return work()
}

// Put implements [backup.Store].
func (m *Memory) Put(ctx context.Context, key string, data []byte) error {
	return m.do(ctx, CallPut, key, func() error {
		if _, taken := m.objects[key]; taken {
			return backup.ErrExists
		}
		if m.objects == nil {
			m.objects = map[string]stored{}
		}
		m.objects[key] = stored{slices.Clone(data), cmp.Or(m.Now, time.Now())}
		return nil
	})
}

// Get implements [backup.Store].
func (m *Memory) Get(ctx context.Context, key string, limit int) (data []byte, err error) {
	err = m.do(ctx, CallGet, key, func() error {
		o, found := m.objects[key]
		if !found {
			return backup.ErrNotFound
		}
		data = slices.Clone(o.data[:min(limit, len(o.data))])
		return nil
	})
	return data, err
}

// List implements [backup.Store].
func (m *Memory) List(ctx context.Context, folder string) (objects []backup.Object, err error) {
	err = m.do(ctx, CallList, folder, func() error {
		for key, o := range m.objects {
			if strings.HasPrefix(key, folder) {
				objects = append(objects, backup.Object{Key: key, Size: int64(len(o.data)), Modified: o.written})
			}
		}
		return nil
	})
	return objects, err
}

// Folders implements [backup.Store].
func (m *Memory) Folders(ctx context.Context, folder string) (names []string, err error) {
	objects, err := m.List(ctx, folder)
	for _, o := range objects {
		if name, _, below := strings.Cut(o.Key[len(folder):], "/"); below && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, err
}

// Delete implements [backup.Store].
func (m *Memory) Delete(ctx context.Context, key string) error {
	return m.do(ctx, CallDelete, key, func() error {
		delete(m.objects, key)
		return nil
	})
}

// Clone returns a store with the same objects and no faults.
func (m *Memory) Clone() *Memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	return &Memory{Now: m.Now, objects: maps.Clone(m.objects)}
}
