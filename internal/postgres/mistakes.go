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
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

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
