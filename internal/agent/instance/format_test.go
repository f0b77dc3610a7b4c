package instance

import (
	"os"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/durable"
	"github.com/failoverd/failoverd/internal/testkit/formattest"
)

func TestFormat1CustodyStillOpens(t *testing.T) {
	dir := nodedir.Dir{Path: formattest.Copy(t, "agent")}
	file := dir.StateDir() + "/custody.json"
	var a model.Assignment
	load := func() (ownershipRecord, error) { return loadOwnership(dir, a) }
	a.Ownership.Adopted = 5
	if adopted := formattest.Record(t, file, load); !adopted.Taken {
		t.Errorf("after an adoption: %+v", adopted)
	}
	if err := os.Rename(dir.Path+"/custody-released.json", file); err != nil {
		t.Fatal(err)
	}
	a.Ownership.Adopted = 0
	if released := formattest.Record(t, file, load); released.Released != 4 {
		t.Errorf("after a release: %+v", released)
	}
}

func TestFormat1OfTheLastGoodConfigurationStillOpens(t *testing.T) {
	file := formattest.Copy(t, "agent") + "/state/last-started.json"
	record := formattest.Record(t, file, func() (lastStarted, error) {
		record, _, err := durable.Load[lastStarted](file, lastStartedFormat)
		return record, err
	})
	if record.Good.Auto["work_mem"] != "5MB" || !record.Fallback.Auto {
		t.Errorf("it is %+v", record)
	}
}

func TestFormat1OfTheVolumesStillOpens(t *testing.T) {
	d := Database{World: World{Dir: nodedir.Dir{Path: formattest.Copy(t, "agent")}}}
	record := formattest.Record(t, d.volumesFile(), func() (volumes, error) {
		record, _, err := durable.Load[volumes](d.volumesFile(), volumesFormat)
		return record, err
	})
	if record.DataDir != "/srv/pg/db2" || len(record.Mounted) != 2 {
		t.Errorf("it is %+v", record)
	}
}
