package postgres

import (
	"io"
	"os"
	"slices"
	"strings"
)

// LastComplaint returns the last fatal message near the end of a server's log.
func LastComplaint(logFile string) string {
	file, err := os.Open(logFile)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-8<<10, io.SeekEnd) // a shorter file is read from its start
	tail, _ := io.ReadAll(io.LimitReader(file, 8<<10))
	var crash string
	for _, line := range slices.Backward(strings.Split(string(tail), "\n")) {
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
		if strings.Contains(line, "starting PostgreSQL") {
			break
		}
	}
	return crash
}
