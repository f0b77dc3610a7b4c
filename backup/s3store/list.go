package s3store

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/failoverd/failoverd/backup"
)

// eachPage lists versions, by key and then newest first.
// If the service will not list them, and nothing is to be locked, it lists the
// current objects in the same shape.
func (s *store) eachPage(ctx context.Context, prefix, delimiter string, visit func(*s3.ListObjectVersionsOutput)) error {
	if s.noVersions.Load() {
		return s.eachPlainPage(ctx, prefix, delimiter, visit)
	}
	pages := s3.NewListObjectVersionsPaginator(s.client, &s3.ListObjectVersionsInput{
		Bucket: &s.options.Bucket, Prefix: new(s.prefix + prefix), Delimiter: optional(delimiter), MaxKeys: &s.pageSize,
	})
	for first := true; pages.HasMorePages(); first = false {
		page, err := pages.NextPage(ctx)
		if first && s.options.ObjectLock.Mode == "" && hasCode(err, "NotImplemented", "AccessDenied") {
			err = s.eachPlainPage(ctx, prefix, delimiter, visit)
			s.noVersions.Store(err == nil)
			return err
		}
		if err != nil {
			return err
		}
		visit(page)
	}
	return nil
}

func (s *store) eachPlainPage(ctx context.Context, prefix, delimiter string, visit func(*s3.ListObjectVersionsOutput)) error {
	pages := s3.NewListObjectsV2Paginator(s.client, &s3.ListObjectsV2Input{
		Bucket: &s.options.Bucket, Prefix: new(s.prefix + prefix), Delimiter: optional(delimiter), MaxKeys: &s.pageSize,
	})
	for pages.HasMorePages() {
		plain, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		page := &s3.ListObjectVersionsOutput{CommonPrefixes: plain.CommonPrefixes}
		for _, o := range plain.Contents {
			page.Versions = append(page.Versions, types.ObjectVersion{Key: o.Key, Size: o.Size, LastModified: o.LastModified})
		}
		visit(page)
	}
	return nil
}

// versions returns the ids of a key's versions, oldest first, and of its markers.
func (s *store) versions(ctx context.Context, key string) (versions, markers []string, err error) {
	if s.noVersions.Load() {
		return nil, nil, nil
	}
	err = s.eachPage(ctx, key, "", func(page *s3.ListObjectVersionsOutput) {
		for _, v := range page.Versions {
			if aws.ToString(v.Key) == s.prefix+key && v.VersionId != nil {
				versions = append(versions, *v.VersionId)
			}
		}
		for _, m := range page.DeleteMarkers {
			if aws.ToString(m.Key) == s.prefix+key {
				markers = append(markers, aws.ToString(m.VersionId))
			}
		}
	})
	slices.Reverse(versions)
	return versions, markers, err
}

func (s *store) List(ctx context.Context, folder string) (objects []backup.Object, err error) {
	err = s.eachPage(ctx, folder, "", func(page *s3.ListObjectVersionsOutput) {
		for _, v := range page.Versions {
			o := backup.Object{Key: strings.TrimPrefix(aws.ToString(v.Key), s.prefix), Size: aws.ToInt64(v.Size),
				Modified: aws.ToTime(v.LastModified)}
			if last := len(objects) - 1; last >= 0 && objects[last].Key == o.Key {
				objects = objects[:last]
			}
			objects = append(objects, o)
		}
	})
	if err != nil {
		return nil, err
	}
	return objects, nil
}

func (s *store) Folders(ctx context.Context, folder string) (names []string, err error) {
	err = s.eachPage(ctx, folder, "/", func(page *s3.ListObjectVersionsOutput) {
		for _, p := range page.CommonPrefixes {
			names = append(names, strings.TrimSuffix(strings.TrimPrefix(aws.ToString(p.Prefix), s.prefix+folder), "/"))
		}
	})
	return names, err
}
