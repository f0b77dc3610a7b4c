// Package s3store keeps a repository in an S3 bucket, with or without Object Lock.
//
// In a bucket with versions, anybody who may write can hide a locked object behind
// a delete marker or a newer version. So an object here is the oldest version of
// its key, and markers count for nothing.
package s3store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/provider/aws/awsconf"
)

type store struct {
	client  *s3.Client
	options model.S3
	// prefix is empty or ends in a slash.
	prefix string
	// noVersions is set once the service has refused to list versions.
	noVersions atomic.Bool
	// pageSize is how many keys a listing asks for at a time.
	pageSize int32
}

// New does no network I/O. Only the bucket is required.
func New(ctx context.Context, options model.S3) (backup.Store, error) {
	if err := check(options); err != nil {
		return nil, err
	}
	cfg, err := loadConfig(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("loading the credentials for bucket %s: %w", options.Bucket, err)
	}
	s := &store{options: options, pageSize: 1000, prefix: strings.TrimPrefix(strings.Trim(options.Prefix, "/")+"/", "/")}
	s.client = s3.NewFromConfig(cfg, func(o *s3.Options) {
		o.BaseEndpoint = cmp.Or(optional(options.Endpoint), o.BaseEndpoint)
		o.UsePathStyle = options.PathStyle
		o.Credentials = aws.NewCredentialsCache(&rereading{options: options})
		// Objects carry their own checksums, and are read in ranges.
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.Retryer = retry.AddWithErrorCodes(retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts, o.MaxBackoff = 4, 2*time.Second
		}), "ConditionalRequestConflict")
	})
	return s, nil
}

func check(o model.S3) error {
	switch lock := o.ObjectLock; {
	case o.Bucket == "":
		return errors.New("an S3 repository needs a bucket")
	case lock.Mode != "" && lock.Mode != model.LockGovernance && lock.Mode != model.LockCompliance:
		return fmt.Errorf("%q is not a mode of Object Lock; use %s or %s", lock.Mode, model.LockGovernance, model.LockCompliance)
	case (lock.Mode != "") != (lock.Retain > 0):
		return fmt.Errorf("a lock needs both a mode and a time to retain, and has %q and %s", lock.Mode, lock.Retain.Std())
	}
	return nil
}

func loadConfig(ctx context.Context, o model.S3) (aws.Config, error) {
	return awsconf.Load(ctx, model.AWS{
		Region: o.Region, Endpoint: o.Endpoint, RoleARN: o.RoleARN, ExternalID: o.ExternalID, Profile: o.Profile,
		CredentialsFile: o.CredentialsFile,
	})
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// rereadEvery is how soon keys that have been rotated are in use. It is shorter in tests.
var rereadEvery = 20 * time.Second

// rereading looks for credentials anew when those in use may be out of date. The SDK reads a file of keys only once.
type rereading struct {
	options model.S3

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
	cfg, err := loadConfig(ctx, r.options)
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
