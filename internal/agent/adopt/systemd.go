package adopt

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// host is the root of a file system with /proc and systemd's directories.
type host string

func (h host) read(path string) string {
	text, _ := os.ReadFile(filepath.Join(string(h), path))
	return string(text)
}

var (
	serviceGroup = regexp.MustCompile(`(?m)/([^/\n]+\.service)$`)
	// A process that somebody started by hand can be in one of these, which would not start it again.
	bystanders = regexp.MustCompile(`^(sshd?|crond?|atd)[.@]`)
)

func (h host) unitOf(pid string) string {
	if found := serviceGroup.FindStringSubmatch(h.read("/proc/" + pid + "/cgroup")); found != nil {
		return found[1]
	}
	return ""
}

func (h host) masked(unit string) bool {
	return slices.ContainsFunc([]string{"/etc/systemd/system", "/run/systemd/system"}, func(dir string) bool {
		target, _ := os.Readlink(filepath.Join(string(h), dir, unit))
		return target == os.DevNull
	})
}

// managers says what else would stop or start an instance. Its pid is zero if it does not run.
func (h host) managers(pid int, dataDir, configFile string) (obstacles []string) {
	own := h.unitOf("self")
	units := []string{h.unitOf(strconv.Itoa(pid))}
	enabled, _ := filepath.Glob(filepath.Join(string(h), "/etc/systemd/system/*.wants/*.service"))
	mentions := regexp.MustCompile(`(?m)^\s*(Environment|ExecStart)=.*` + regexp.QuoteMeta(dataDir) + `/?(["'\s]|$)`)
	for _, link := range enabled {
		files, _ := filepath.Glob(filepath.Join(string(h), "/etc/systemd/system", filepath.Base(link)+".d", "*.conf"))
		for _, file := range append(files, link) {
			if text, _ := os.ReadFile(file); mentions.Match(text) {
				units = append(units, filepath.Base(link))
			}
		}
	}
	for _, unit := range slices.Compact(slices.Sorted(slices.Values(units))) {
		if unit != "" && unit != own && !bystanders.MatchString(unit) && !h.masked(unit) {
			obstacles = append(obstacles, fmt.Sprintf("systemd manages it as %s; "+
				"this ends that and leaves it running: sudo systemctl mask %[1]s", unit))
		}
	}

	// Debian's generator enables a unit for each cluster whose start.conf says so.
	dir := filepath.Dir(configFile)
	unit := fmt.Sprintf("postgresql@%s-%s.service", filepath.Base(filepath.Dir(dir)), filepath.Base(dir))
	if start := filepath.Join(dir, "start.conf"); regexp.MustCompile(`(?m)^\s*auto\b`).MatchString(h.read(start)) && !h.masked(unit) {
		obstacles = append(obstacles, fmt.Sprintf("systemd starts it at boot, since %s says auto; change that to manual", start))
	}
	return obstacles
}
