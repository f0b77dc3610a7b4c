package s3store

import (
	"context"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// rereadEvery is how soon keys that have been rotated are in use. It is shorter in tests.
var rereadEvery = 20 * time.Second

// rereading looks for credentials anew when those in use may be out of date. The SDK reads a file of keys only once.
type rereading struct {
	options Options

	mu   sync.Mutex
	last aws.Credentials
}

func (r *rereading) Retrieve(ctx context.Context) (aws.Credentials, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// The SDK takes the deadline off.
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var found aws.Credentials
	cfg, err := r.options.config(ctx)
	if err == nil {
		found, err = cfg.Credentials.Retrieve(ctx)
	}
	switch {
	case err == nil:
		r.last = found
	case r.last.HasKeys() && !r.last.Expired():
		// The file may be in the middle of being written.
		found = r.last
	default:
		return found, err
	}
	if soon := time.Now().Add(rereadEvery); !found.CanExpire || found.Expires.Add(-time.Minute).Before(soon) {
		found.CanExpire, found.Expires = true, soon
	} else {
		found.Expires = found.Expires.Add(-time.Minute)
	}
	return found, nil
}
