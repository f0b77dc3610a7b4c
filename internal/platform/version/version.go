// Package version says which build of failoverd or drctl this is.
package version

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// release is set by a packager: -ldflags "-X .../internal/platform/version.release=v1.2.3".
var release string

// Info describes a build.
type Info struct {
	// Version is the release, the module's version, or "devel".
	Version string `json:"version"`
	// Commit is empty unless the build was made in a checkout.
	Commit   string `json:"commit,omitempty"`
	Modified bool   `json:"modified,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Get describes the running program.
func Get() Info {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		build = &debug.BuildInfo{}
	}
	return describe(release, build)
}

func describe(release string, build *debug.BuildInfo) Info {
	info := Info{
		Version: cmp.Or(release, strings.Trim(build.Main.Version, "()"), "devel"),
		Go:      runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
	for _, setting := range build.Settings {
		switch setting.Key {
		case "vcs.revision":
			info.Commit = setting.Value
		case "vcs.modified":
			info.Modified = setting.Value == "true"
		}
	}
	return info
}

// String is one line, such as "v1.2.3 (commit 1eb4c29d0a11, go1.26.8, linux/amd64)".
func (i Info) String() string {
	var details []string
	if i.Commit != "" {
		details = append(details, fmt.Sprintf("commit %.12s", i.Commit))
	}
	if i.Modified {
		details = append(details, "modified")
	}
	return fmt.Sprintf("%s (%s)", i.Version, strings.Join(append(details, i.Go, i.Platform), ", "))
}
