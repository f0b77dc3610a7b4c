package restore

import (
	"context"
	"errors"

	"github.com/failoverd/failoverd/backup"
)

// Into restores to dir, which must be empty or absent.
func Into(ctx context.Context, source backup.Source, dir string, options Options) (Result, error) {
	return Result{}, errors.ErrUnsupported
}

// Release puts a restored directory's original configuration back.
func Release(dir string) error { return errors.ErrUnsupported }

// Verify restores to a scratch instance and checks it.
func Verify(ctx context.Context, source backup.Source, options VerifyOptions) (Report, error) {
	return Report{}, errors.ErrUnsupported
}

// Sweep removes what crashed tests left.
func Sweep(scratchDir string) error { return errors.ErrUnsupported }
