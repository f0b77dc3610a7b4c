package s3store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"github.com/failoverd/failoverd/backup"
)

func hasCode(err error, codes ...string) bool {
	refusal, found := errors.AsType[smithy.APIError](err)
	return found && slices.Contains(codes, refusal.ErrorCode())
}

func versioned(id *string) bool { return id != nil && *id != "null" }

func (s *store) Put(ctx context.Context, key string, data []byte) error {
	input := &s3.PutObjectInput{
		Bucket: &s.options.Bucket, Key: new(s.prefix + key), Body: bytes.NewReader(data),
		IfNoneMatch: new("*"), ChecksumAlgorithm: types.ChecksumAlgorithmCrc32,
	}
	if s.options.ObjectLock.Mode != "" {
		input.ObjectLockMode = types.ObjectLockMode(strings.ToUpper(string(s.options.ObjectLock.Mode)))
		input.ObjectLockRetainUntilDate = new(time.Now().Add(s.options.ObjectLock.Retain.Std()))
	}
	output, err := s.client.PutObject(ctx, input)
	if hasCode(err, "PreconditionFailed") {
		return backup.ErrExists
	} else if err != nil || !versioned(output.VersionId) {
		return err
	}
	// A delete marker lets a write through although the key is taken.
	versions, _, err := s.versions(ctx, key)
	if err == nil && len(versions) > 0 && versions[0] != *output.VersionId {
		return backup.ErrExists
	}
	return err
}

func (s *store) Get(ctx context.Context, key string, limit int) ([]byte, error) {
	data, version, err := s.read(ctx, key, nil, limit)
	if err == nil && !versioned(version) || err != nil && !errors.Is(err, backup.ErrNotFound) {
		return data, err
	}
	versions, _, listErr := s.versions(ctx, key)
	if listErr != nil {
		return nil, listErr
	}
	if len(versions) > 0 && versions[0] != aws.ToString(version) {
		data, _, err = s.read(ctx, key, &versions[0], limit)
	}
	return data, err
}

func (s *store) read(ctx context.Context, key string, version *string, limit int) ([]byte, *string, error) {
	output, err := s.client.GetObject(ctx, &s3.GetObjectInput{
		Bucket: &s.options.Bucket, Key: new(s.prefix + key), VersionId: version, Range: new(fmt.Sprintf("bytes=0-%d", limit-1)),
	})
	switch {
	case hasCode(err, "NoSuchKey", "NoSuchVersion"):
		return nil, nil, backup.ErrNotFound
	case hasCode(err, "InvalidRange"):
		// The object is empty, and the refusal does not say which version that is.
		return nil, new("unknown"), nil
	case err != nil:
		return nil, nil, err
	}
	defer output.Body.Close()
	data := bytes.NewBuffer(make([]byte, 0, min(max(aws.ToInt64(output.ContentLength), 0), int64(limit))+bytes.MinRead))
	_, err = data.ReadFrom(io.LimitReader(output.Body, int64(limit)))
	return data.Bytes(), output.VersionId, err
}

// Delete names each version: deleting a bare key would only add a marker, and would
// succeed on a locked object. The oldest goes last, so that no other takes its place.
func (s *store) Delete(ctx context.Context, key string) error {
	versions, markers, err := s.versions(ctx, key)
	if err != nil {
		return err
	}
	if s.noVersions.Load() {
		return s.deleteVersion(ctx, key, nil)
	}
	for _, version := range slices.Backward(slices.Concat(markers, versions)) {
		if err := s.deleteVersion(ctx, key, &version); err != nil {
			return err
		}
	}
	return nil
}

func (s *store) deleteVersion(ctx context.Context, key string, version *string) error {
	_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.options.Bucket, Key: new(s.prefix + key), VersionId: version})
	if hasCode(err, "NoSuchKey", "NoSuchVersion") {
		return nil
	} else if !hasCode(err, "AccessDenied", "InvalidRequest") {
		return err
	}
	// Services refuse with different codes, and use the same for a lack of permission.
	head, headErr := s.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.options.Bucket, Key: new(s.prefix + key), VersionId: version})
	locked := headErr == nil && (head.ObjectLockLegalHoldStatus == types.ObjectLockLegalHoldStatusOn ||
		time.Until(aws.ToTime(head.ObjectLockRetainUntilDate)) > -time.Minute)
	if locked || strings.Contains(strings.ToLower(err.Error()), "object lock") {
		return backup.ErrLocked
	}
	return err
}
