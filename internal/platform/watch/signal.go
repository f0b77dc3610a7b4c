package watch

// Signal wakes the one loop that waits on it. Several raises before that loop looks count as one.
type Signal chan struct{}

// NewSignal returns one that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Mutex is a lock that may be held across a call that blocks. To package testing/synctest,
// a goroutine that waits for it is idle, and one that waits for a [sync.Mutex] is not.
type Mutex chan struct{}

// NewMutex returns one that is unlocked.
func NewMutex() Mutex { return make(Mutex, 1) }

// Lock waits until it has the lock.
func (m Mutex) Lock() { m <- struct{}{} }

// Unlock lets the lock go.
func (m Mutex) Unlock() { <-m }

// Closed reports whether a channel that is only ever closed has been.
func Closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
