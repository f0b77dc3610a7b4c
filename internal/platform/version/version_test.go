package version

import (
	"runtime/debug"
	"strings"
	"testing"
)

func TestAReleaseOutranksTheBuildInfo(t *testing.T) {
	checkout := []debug.BuildSetting{{Key: "vcs.revision", Value: "1eb4c29d0a11ffffffff"}, {Key: "vcs.modified", Value: "true"}}
	for _, c := range []struct {
		release, module string
		settings        []debug.BuildSetting
		want            string
	}{
		{"", "", nil, "devel (go"},
		{"", "(devel)", nil, "devel (go"},
		{"", "v1.2.0", nil, "v1.2.0 (go"},
		{"v1.3.0", "v1.2.0", checkout, "v1.3.0 (commit 1eb4c29d0a11, modified, go"},
	} {
		got := describe(c.release, &debug.BuildInfo{Main: debug.Module{Version: c.module}, Settings: c.settings}).String()
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("got %q, want %q…", got, c.want)
		}
	}
}
