package instance

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/identity/nodedir"
)

func TestFormat1RecordOfVolumesStillOpens(t *testing.T) {
	d := Database{World: World{Dir: nodedir.Dir{Path: t.TempDir()}}}
	d.DataDir = "/srv/pg/db1"
	if err := os.MkdirAll(d.Dir.StateDir(), 0o700); err != nil {
		t.Fatal(err)
	}
	for content, refused := range map[string]bool{
		`{"data_dir":"/srv/pg/db1","mounted":["/proc"]}`:                 false,
		`{"data_dir":"/srv/pg/db1","mounted":["` + d.Dir.Path + `"]}`:    true,
		`{"data_dir":"/srv/pg/before","mounted":["` + d.Dir.Path + `"]}`: false,
	} {
		if err := os.WriteFile(d.volumesFile(), []byte(`{"format":1,"content":`+content+`}`), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := d.checkVolumes(); (err != nil) != refused || strings.Contains(fmt.Sprint(err), "nothing is mounted") != refused {
			t.Errorf("%s gives %v", content, err)
		}
	}
}
