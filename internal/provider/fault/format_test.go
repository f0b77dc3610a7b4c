package fault

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/testkit/formattest"
)

func TestFormat1FaultStillOpens(t *testing.T) {
	dir := nodedir.Dir{Path: formattest.Copy(t, "fault")}
	last := formattest.Record(t, dir.StateDir()+"/fault.json", func() (_ api.FaultOrder, err error) {
		var logged strings.Builder
		injector := NewInjector(dir, nil, slog.New(slog.NewTextHandler(&logged, nil)))
		if logged.Len() > 0 {
			err = errors.New(logged.String())
		}
		return injector.last, err
	})
	if last.Run != 2 || last.Fault.Kind != model.FaultKill {
		t.Errorf("got %+v", last)
	}
}
