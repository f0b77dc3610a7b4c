package pgbin

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// contribLibraries come with PostgreSQL. None writes WAL of its own or is needed to read a table.
var contribLibraries = []string{
	"auth_delay", "auto_explain", "basebackup_to_shell", "basic_archive", "passwordcheck", "pg_overexplain",
	"pg_prewarm", "pg_stat_statements", "sepgsql",
}

// Libraries are the entries of shared_preload_libraries.
type Libraries []string

var listEntry = regexp.MustCompile(`"((?:[^"]|"")*)"|[^,\s](?:[^,]*[^,\s])?`)

// ParseLibraries reads values of shared_preload_libraries, and returns once each
// library that a database's WAL or tables may depend on.
func ParseLibraries(values ...string) (libraries Libraries) {
	for _, entry := range listEntry.FindAllStringSubmatch(strings.Join(values, ","), -1) {
		name := entry[0]
		if strings.HasPrefix(name, `"`) {
			name = strings.ReplaceAll(entry[1], `""`, `"`)
		}
		contrib := slices.Contains(contribLibraries, strings.TrimSuffix(filepath.Base(name), ".so"))
		if name != "" && !contrib && !slices.Contains(libraries, name) {
			libraries = append(libraries, name)
		}
	}
	return libraries
}

// String is a value for shared_preload_libraries.
func (l Libraries) String() string {
	quoted := make([]string, len(l))
	for at, name := range l {
		quoted[at] = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return strings.Join(quoted, ",")
}

// Preload is what came of loading some libraries.
type Preload struct {
	Loaded bool
	// WritesWAL is set if one has WAL records of its own, which nothing replays without it.
	WritesWAL bool
	// Complaint says why they did not load.
	Complaint string
}

var fatalLine = regexp.MustCompile(`(?m)(?:FATAL|PANIC|ERROR): +(.*)$`)

// Try adds arguments to a postmaster's command, for a stopped instance, and runs
// it. The last library does not exist, so the server ends before it opens
// a socket or reads any data.
func (l Libraries) Try(postmaster *exec.Cmd) Preload {
	const last = "$libdir/failoverd-end-of-list"
	postmaster.Args = append(postmaster.Args, "-c", "shared_preload_libraries="+slices.Concat(l, Libraries{last}).String(),
		"-c", "lc_messages=C", "-c", "log_min_messages=warning", "-c", "log_destination=stderr")
	output, err := postmaster.CombinedOutput()
	result := Preload{WritesWAL: strings.Contains(string(output), "registered custom resource manager")}
	if fatal := fatalLine.FindStringSubmatch(string(output)); fatal != nil {
		result.Loaded, result.Complaint = strings.Contains(fatal[1], filepath.Base(last)), fatal[1]
	} else if err != nil {
		result.Complaint = err.Error()
	}
	return result
}
