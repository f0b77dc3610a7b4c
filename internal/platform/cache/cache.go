// Package cache keeps for a while what is costly to find out.
package cache

import (
	"sync"
	"time"
)

// Map is safe for concurrent use, and its zero value is ready. It evicts nothing, so it is for few keys.
type Map[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]entry[V]
}

type entry[V any] struct {
	value   V
	expires time.Time
}

// Get returns a key's value, unless that has expired.
func (m *Map[K, V]) Get(key K) (value V, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if found, ok := m.entries[key]; ok && (found.expires.IsZero() || time.Now().Before(found.expires)) {
		return found.value, true
	}
	return value, false
}

// Put keeps a value until it expires, which with the zero time is never.
func (m *Map[K, V]) Put(key K, value V, expires time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		m.entries = map[K]entry[V]{}
	}
	m.entries[key] = entry[V]{value, expires}
}

// Delete forgets a key.
func (m *Map[K, V]) Delete(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}
