package repositories

import (
	"bytes"
	"cmp"
	"context"

	"github.com/failoverd/failoverd/backup"
)

// ReadWAL returns a segment or history file from whichever repository first says that it has it, so that one which hangs delays nothing.
// It calls found before it reads. With no error and no content, no repository has the file.
func (s *Set) ReadWAL(ctx context.Context, id backup.SystemID, name string, found func()) (content []byte, failure error) {
	type answer struct {
		log log
		has bool
		err error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	repositories := s.spec.Backup.Destinations()
	answers := make(chan answer, len(repositories))
	for _, repository := range repositories {
		go func() {
			var a answer
			if a.log, a.err = s.log(ctx, repository, id, name); a.err == nil {
				a.has, a.err = a.log.HasWAL(ctx, name)
			}
			answers <- a
		}()
	}
	for range repositories {
		var a answer
		select {
		case a = <-answers:
		case <-ctx.Done():
			return nil, cmp.Or(failure, ctx.Err())
		}
		if a.has {
			found()
			var file bytes.Buffer
			if a.err = a.log.FetchWAL(ctx, name, &file); a.err == nil {
				return file.Bytes(), nil
			}
		}
		failure = cmp.Or(failure, a.err)
	}
	return nil, failure
}
