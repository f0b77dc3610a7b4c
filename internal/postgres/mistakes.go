package postgres

// A mistake in the topology's parameters or hba lines reaches every node at
// once. A running server shrugs it off, and then none of them starts again. So
// what PostgreSQL rejects is kept out of its files, and reported.

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/durable"
)

const rejectedMark = "# PostgreSQL rejects: "

// RejectedParameters lists the parameters whose name or value this version of
// PostgreSQL does not accept.
func (i Instance) RejectedParameters(ctx context.Context, parameters map[string]string) ([]string, error) {
	accepts := func(names ...string) (bool, error) {
		args := []string{"-C", "port", "-D", i.DataDir, "-c", "config_file=" + os.DevNull}
		for _, name := range names {
			args = append(args, "-c", name+"="+parameters[name])
		}
		_, err := Run(ctx, i.BinDir, "postgres", args...)
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() && len(names) > 0 {
			return false, nil
		}
		return err == nil, err
	}
	names := slices.Sorted(maps.Keys(parameters))
	if ok, err := accepts(names...); ok || err != nil {
		return nil, err
	}
	if _, err := accepts(); err != nil {
		return nil, err
	}
	var rejected []string
	for _, name := range names {
		if ok, err := accepts(name); err != nil {
			return nil, err
		} else if !ok {
			rejected = append(rejected, name)
		}
	}
	return rejected, nil
}

// RejectedHBA lists the topology's hba lines that have been set aside.
func (i Instance) RejectedHBA() []string {
	content, _ := os.ReadFile(i.path(hbaFile))
	var rejected []string
	for line := range strings.SplitSeq(string(content), "\n") {
		if rule, ok := strings.CutPrefix(line, rejectedMark); ok {
			rejected = append(rejected, rule)
		}
	}
	return rejected
}

// Reload sets aside the hba lines that do not parse, and makes the instance
// read its configuration again.
func (s *Session) Reload(ctx context.Context) error {
	rows, _ := s.conn.Query(ctx, `select line_number from pg_hba_file_rules where type is null or error is not null`)
	numbers, err := pgx.CollectRows(rows, pgx.RowTo[int])
	if err != nil {
		return err
	}
	if err := s.instance.setAsideHBA(numbers); err != nil {
		return err
	}
	_, err = s.conn.Exec(ctx, `select pg_reload_conf()`)
	return err
}

// MendHBA sets aside the hba lines over which a start has failed. Only a running server
// can be asked about them, so they are read from the log, which had a length before that start.
func (i Instance) MendHBA(logFile string, length int64) error {
	file, err := os.Open(logFile)
	if err != nil {
		return nil
	}
	defer file.Close()
	rules, rulesErr := os.Stat(i.path(hbaFile))
	log, logErr := file.Stat()
	// The numbers in the log may be those of an earlier file.
	if rulesErr != nil || logErr != nil || !log.ModTime().After(rules.ModTime()) {
		return nil
	}
	said, _ := io.ReadAll(io.NewSectionReader(file, length, 64<<10))
	return i.setAsideHBA(refusedLines(string(said)))
}

// refusedLines reads the log of one start, only as far as no client can have had a part in it.
func refusedLines(log string) (numbers []int) {
	place := regexp.MustCompile(`CONTEXT:  line (\d+) of configuration file ".*/` + hbaFile + `"$`)
	for line := range strings.SplitSeq(log, "\n") {
		switch found := place.FindStringSubmatch(line); {
		case strings.Contains(line, "database system"), strings.HasPrefix(line, "\t"):
			return nil
		case found != nil:
			number, _ := strconv.Atoi(found[1])
			numbers = append(numbers, number)
		case strings.Contains(line, "FATAL:  could not load") && strings.HasSuffix(line, "hba.conf"):
			return numbers
		}
	}
	return nil
}

func (i Instance) setAsideHBA(numbers []int) error {
	if len(numbers) == 0 {
		return nil
	}
	content, err := os.ReadFile(i.path(hbaFile))
	if err != nil {
		return err
	}
	lines := strings.Split(string(content), "\n")
	for at, line := range lines {
		if slices.Contains(numbers, at+1) && !strings.Contains(line, "map=failoverd") {
			lines[at] = rejectedMark + line
		}
	}
	return durable.WriteFile(i.path(hbaFile), []byte(strings.Join(lines, "\n")), 0o600)
}

// PendingRestart lists the changed settings that only a restart applies.
func (s *Session) PendingRestart(ctx context.Context) ([]string, error) {
	rows, _ := s.conn.Query(ctx, `select name from pg_settings where pending_restart or (source = 'command line' and name like 'max%') order by name`)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// LastComplaint returns the last fatal message near the end of a server's log.
func LastComplaint(logFile string) string {
	file, err := os.Open(logFile)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-8<<10, io.SeekEnd) // a shorter file is read from its start
	tail, _ := io.ReadAll(io.LimitReader(file, 8<<10))
	for _, line := range slices.Backward(strings.Split(string(tail), "\n")) {
		if strings.Contains(line, "the database system is") || strings.Contains(line, "terminating ") {
			continue
		}
		for _, mark := range []string{"could not bind", "FATAL:  ", "PANIC:  ", "was terminated by"} {
			if at := strings.Index(line, mark); at >= 0 && !strings.Contains(line, "any TCP/IP sockets") {
				return strings.Join(strings.Fields(line[at:]), " ")
			}
		}
		if strings.Contains(line, "starting PostgreSQL") {
			break
		}
	}
	return ""
}
