package kept

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/platform/durable"
	"github.com/failoverd/failoverd/internal/testkit/formattest"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestAFormat1OriginIsReadAndALaterOneSaysNothing(t *testing.T) {
	dir := List(postgres.Instance{DataDir: formattest.Copy(t, "kept") + "/data"})[0]
	file := filepath.Join(dir.Path, originFile)
	formattest.Record(t, file, func() (origin, error) {
		noted, _, err := durable.Load[origin](file, originFormat)
		return noted, err
	})
	must.Equal(t, "the origin", dir.Origin(), model.KeptOrigin{Why: "its rewound data cannot follow the primary", Lost: 3, Counted: true})

	// What is not understood must not pass for a directory that held nothing of its own.
	must.Do(t, os.WriteFile(file, []byte(`{"format":99,"content":{"name":"data.kept-20261229-102740","counted":true}}`), 0o600))
	must.Equal(t, "a later origin", dir.Origin(), model.KeptOrigin{})
}
