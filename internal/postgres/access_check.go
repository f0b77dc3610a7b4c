package postgres

import (
	"context"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/durable"
)

const rejectedMark = "# PostgreSQL rejects: "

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
