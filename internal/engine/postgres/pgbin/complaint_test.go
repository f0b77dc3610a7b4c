package pgbin

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLastComplaintIsTheCauseAndNotItsEchoes(t *testing.T) {
	for name, c := range map[string]struct{ log, want string }{
		"a quiet log":      {"LOG:  ready\n", ""},
		"the last":         {"FATAL:  one\n12:00 [7] PANIC:  disk full\nLOG:  down\n", "PANIC: disk full"},
		"refused clients":  {"FATAL:  cause\nFATAL:  the database system is starting up\nFATAL:  terminating connection\n", "FATAL: cause"},
		"a taken port":     {"LOG:  could not bind IPv4 address\nFATAL:  could not create any TCP/IP sockets\n", "could not bind IPv4 address"},
		"a crash":          {"LOG:  server process (PID 7) was terminated by signal 9\n", "a process was terminated by signal 9"},
		"an earlier start": {"FATAL:  old\nLOG:  starting PostgreSQL 17\n", ""},
		"csvlog":           {`12:00,,,7,,0,FATAL,XX000,"no file ""x""",,,"","startup",,0` + "\n", `FATAL: no file "x"`},
		"jsonlog":          {`{"pid":7,"error_severity":"PANIC","message":"disk full"}` + "\n", "PANIC: disk full"},
		"a long log":       {strings.Repeat("LOG:  x\n", 5000) + "FATAL:  late\n", "FATAL: late"},
		"long ago":         {"FATAL:  early\n" + strings.Repeat("LOG:  x\n", 5000), ""},
	} {
		path := filepath.Join(t.TempDir(), "log")
		if err := os.WriteFile(path, []byte(c.log), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := LastComplaint(path); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	if got := LastComplaint(filepath.Join(t.TempDir(), "missing")); got != "" {
		t.Errorf("a missing log gives %q", got)
	}
}
