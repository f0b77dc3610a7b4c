package logs

import (
	"regexp"
	"strings"
)

var (
	// A message's further lines begin with a tab. Of the prefix, which the owner chooses, only a leading time is kept.
	postgresLine = regexp.MustCompile(`^(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)? [A-Z+\-0-9]{1,5})?[^\t]*?\b([A-Z]+\d?):  (.*)`)
	// The list is closed, and lets only numbers and positions through, so it finds nothing of a statement or a row.
	postgresEvent = regexp.MustCompile(`^(?:` + strings.NewReplacer(
		"LSN", `[0-9A-F]{1,8}/[0-9A-F]{1,8}`, "#", `\d{1,10}`, "\n", "|").Replace(
		`starting PostgreSQL #(?:\.#)?
database system (?:is ready to accept (?:read-only )?connections|is shut down|was interrupted|was shut down|was not properly shut down)
the database system is (?:starting up|shutting down|in recovery mode|not yet accepting connections)
received (?:fast shutdown request|immediate shutdown request|smart shutdown request|promote request|SIGHUP)
entering standby mode
(?:redo starts|redo done|consistent recovery state reached|invalid record length) at LSN
(?:started|restarted) (?:streaming WAL from primary|WAL streaming) at LSN on timeline #
(?:selected new timeline ID:|new target timeline is) #
archive recovery complete
(?:checkpoint|restartpoint) (?:starting|complete)
checkpoints are occurring too frequently
(?:server process|client backend|startup process|checkpointer process) \(PID #\) (?:was terminated by signal|exited with exit code) #
terminating (?:connection|walreceiver|walsender|any other active server processes)
replication terminated by primary server
could not (?:connect to the primary server|receive data from WAL stream|start WAL streaming)
could not (?:bind|write to file|open file|fsync|access file|map anonymous)
canceling (?:statement|wait for synchronous replication|the wait for synchronous replication)
recovery (?:has paused|aborted because of insufficient parameter settings)
invalid page in block #
invalidating (?:slot|obsolete replication slot)
(?:archive command failed|out of memory|deadlock detected|sorry, too many clients already)
(?:password|certificate) authentication failed
no pg_hba.conf entry
configuration file`) + `)`)
)

// postgresEvents keeps of PostgreSQL's log the events that it knows, and of other errors only that they happened.
func postgresEvents(log string) string {
	var kept strings.Builder
	for line := range strings.Lines(log) {
		parts := postgresLine.FindStringSubmatch(line)
		if parts == nil {
			continue
		}
		moment, severity, message := parts[1], parts[2], parts[3]
		event := postgresEvent.FindString(message)
		if severity == "LOG" && event != "" || strings.Contains(" WARNING ERROR FATAL PANIC ", " "+severity+" ") {
			if event != message {
				event += " " + OnlyCauses(message)
			}
			kept.WriteString(strings.Join(strings.Fields(moment+" "+severity+": "+event), " ") + "\n")
		}
	}
	return kept.String()
}
