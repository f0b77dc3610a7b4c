// Package s3store keeps a repository in an S3 bucket.
package s3store

import (
	"context"
	"errors"
	"time"

	"github.com/failoverd/failoverd/backup"
)

type LockMode string

const (
	LockGovernance LockMode = "governance"
	LockCompliance LockMode = "compliance"
)

type Options struct {
	Bucket, Prefix, Endpoint, Region, RoleARN, ExternalID, Profile, CredentialsFile string
	PathStyle                                                                       bool
	LockMode                                                                        LockMode
	LockFor                                                                         time.Duration
}

func New(ctx context.Context, options Options) (backup.Store, error) {
	return nil, errors.ErrUnsupported
}
