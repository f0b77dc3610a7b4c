package pgbin

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/platform/disk"
)

// logTail is how much of a log is read. Clients that are turned away can fill much of it.
const logTail = 32 << 10

var csvMessage = regexp.MustCompile(`,(LOG|FATAL|PANIC),\w{5},"((?:[^"]|"")*)"`)

// plainLine turns a line of csvlog or jsonlog into one of the usual log.
func plainLine(line string) string {
	var entry struct {
		Severity string `json:"error_severity"`
		Message  string `json:"message"`
	}
	if json.Unmarshal([]byte(line), &entry) == nil {
		return entry.Severity + ":  " + entry.Message
	} else if match := csvMessage.FindStringSubmatch(line); match != nil {
		return match[1] + ":  " + strings.ReplaceAll(match[2], `""`, `"`)
	}
	return line
}

// LastComplaint returns the last fatal message near the end of a server's log.
func LastComplaint(logFile string) string {
	var crash string
	for _, line := range slices.Backward(strings.Split(disk.Tail(logFile, logTail), "\n")) {
		line = plainLine(line)
		if strings.Contains(line, "the database system is") || strings.Contains(line, "terminating ") {
			continue
		}
		for _, mark := range []string{"could not bind", "FATAL:  ", "PANIC:  ", "was terminated by"} {
			if at := strings.Index(line, mark); at >= 0 && !strings.Contains(line, "any TCP/IP sockets") {
				said := strings.Join(strings.Fields(line[at:]), " ")
				if mark == "was terminated by" {
					crash = "a process " + said // It may have said why just before.
				} else if crash == "" || mark == "PANIC:  " {
					return said
				}
			}
		}
		if strings.Contains(line, "starting PostgreSQL") || strings.Contains(line, "redirecting log output") {
			break
		}
	}
	return crash
}

var recoveryComplaint = regexp.MustCompile(`(?m)(?:(?:FATAL|PANIC|DETAIL|HINT):  |` +
	`LOG:  (?:invalid|incorrect|unexpected|record with|.* was terminated)|^postgres: ).*$`)

// Complaints returns the last lines of a recovery's log that say what went wrong.
func Complaints(logFile string) string {
	const lines = 5
	found := recoveryComplaint.FindAllString(disk.Tail(logFile, logTail), -1)
	if len(found) == 0 {
		return "its log gives no reason"
	}
	return strings.Join(strings.Fields(strings.Join(found[max(0, len(found)-lines):], "; ")), " ")
}
