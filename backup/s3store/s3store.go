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
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/provider/aws/awsconf"
)

// LockMode is a mode of Object Lock. The empty one sets no lock.
type LockMode string

// The modes: a privileged user can lift a governance lock, and nobody a
// compliance lock.
const (
	LockGovernance LockMode = "governance"
	LockCompliance LockMode = "compliance"
)

// Options says where a repository is and how to get in. Only Bucket is required.
type Options struct {
	Bucket, Prefix string
	// Endpoint is the URL of a service other than AWS's.
	Endpoint, Region string
	PathStyle        bool
	// Profile and CredentialsFile take the place of the SDK's usual search.
	Profile, CredentialsFile string
	// RoleARN is a role to assume with those credentials, such as one in another
	// account.
	RoleARN, ExternalID string
	// LockMode protects each object for LockFor from its upload.
	LockMode LockMode
	LockFor  time.Duration
}

type store struct {
	client  *s3.Client
	options Options
	// prefix is empty or ends in a slash.
	prefix string
	// noVersions is set once the service has refused to list versions.
	noVersions atomic.Bool
	// pageSize is how many keys a listing asks for at a time.
	pageSize int32
}

// New does no network I/O.
func New(ctx context.Context, options Options) (backup.Store, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	cfg, err := options.config(ctx)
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

func (o Options) check() error {
	switch {
	case o.Bucket == "":
		return errors.New("an S3 repository needs a bucket")
	case o.LockMode != "" && o.LockMode != LockGovernance && o.LockMode != LockCompliance:
		return fmt.Errorf("%q is not a mode of Object Lock; use %s or %s", o.LockMode, LockGovernance, LockCompliance)
	case (o.LockMode != "") != (o.LockFor > 0):
		return fmt.Errorf("a lock needs both a mode and a time to retain, and has %q and %s", o.LockMode, o.LockFor)
	}
	return nil
}

func (o Options) config(ctx context.Context) (aws.Config, error) {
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
