package inspect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
	"github.com/failoverd/failoverd/internal/platform/disk"
)

// visitors is how many databases are surveyed at once. It leaves a superuser's reserved connection free.
const visitors = 2

// needs is what one database needs of its host.
type needs struct {
	extensions, libraries, dictionaries []string
	// collations has the version that the host gives each one in use, and lacking those that it does not have.
	collations        map[string]string
	lacking, outdated []string
}

// surveyDatabases finds what the databases need of the host, and which of that it lacks.
func surveyDatabases(ctx context.Context, i postgres.Instance, s *summary.DatabaseFacts, databases []listedDatabase, files hostFiles) {
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(visitors)
	s.Collations = map[string]string{}
	for _, database := range databases {
		if !database.Open {
			continue
		}
		group.Go(func() error {
			var found needs
			err := visit(ctx, i, database, func(ctx context.Context, conn *pgx.Conn) error { return found.read(ctx, conn) })
			mu.Lock()
			defer mu.Unlock()
			switch answer, _ := errors.AsType[*pgconn.PgError](err); {
			case err == nil:
				s.Installed, s.Outdated = append(s.Installed, found.extensions...), append(s.Outdated, found.outdated...)
				s.Lacking = slices.Concat(s.Lacking, found.lacking, files.lacking(found))
				maps.Copy(s.Collations, found.collations)
			case answer != nil && answer.Routine == "CheckMyDatabase" && strings.Contains(answer.Message, "locale"):
				s.Lacking = append(s.Lacking, "the locale of the database "+database.Name)
			case pgsession.Code(err) != pgsession.NoSuchDatabase:
				s.Unread = append(s.Unread, fmt.Sprintf("%s (%s)", database.Name, pgsession.Brief(err)))
			}
			return nil
		})
	}
	_ = group.Wait()
	for _, list := range []*[]string{&s.Installed, &s.Lacking, &s.Outdated, &s.Unread} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
}

// invalidParameter is also the state of an error over a locale that the host lacks.
const invalidParameter = "22023"

func (n *needs) read(ctx context.Context, conn *pgx.Conn) error {
	var name, recorded, actual string
	var used []string
	// Whatever initdb made has an OID below 16384.
	err := conn.QueryRow(ctx, `
		select array(select extname::text from pg_extension),
		       array(select distinct probin from pg_proc where oid >= 16384 and probin is not null),
		       array(select distinct part[2] || case lower(part[1]) when 'dictfile' then '.dict' when 'afffile'
		       	then '.affix' when 'stopwords' then '.stop'
		                                             when 'synonyms' then '.syn' else '.rules' end
		             from pg_ts_dict,
		                  regexp_matches(dictinitoption, '(dictfile|afffile|stopwords|synonyms|rules) = ''(\w+)''', 'gi') as part
		             where oid >= 16384),
		       array(select distinct refobjid::regcollation::text from pg_depend where refclassid = 'pg_collation'::regclass),
		       quote_ident(datname), coalesce(datcollversion, ''), coalesce(pg_database_collation_actual_version(oid), '')
		from pg_database where datname = current_database()`).
		Scan(&n.extensions, &n.libraries, &n.dictionaries, &used, &name, &recorded, &actual)
	if err != nil {
		return err
	}
	n.collations = map[string]string{}
	n.note("the database "+name, recorded, actual)
	for _, collation := range used {
		// PostgreSQL has quoted the name. Only a comparison makes it load the locale.
		err := conn.QueryRow(ctx, `select coalesce(collversion, ''), coalesce(pg_collation_actual_version(oid), '') from pg_collation
			where oid = $1::text::regcollation and ('a' < 'b' collate `+collation+`) is not null`, collation).Scan(&recorded, &actual)
		if what := fmt.Sprintf("the collation %s in %s", collation, name); pgsession.Code(err) == invalidParameter {
			n.lacking = append(n.lacking, "the locale of "+what)
		} else if err != nil {
			return err
		} else {
			n.note(what, recorded, actual)
		}
	}
	return nil
}

func (n *needs) note(what, recorded, actual string) {
	if n.collations[what] = actual; recorded != "" && recorded != actual {
		n.outdated = append(n.outdated, fmt.Sprintf("%s (made with %s, now %s)", what, recorded, actual))
	}
}

// hostFiles says where PostgreSQL looks for libraries and dictionaries.
type hostFiles struct{ libDir, shareDir, libraryPath, dataDir string }

func (h hostFiles) lacking(n needs) (missing []string) {
	for _, library := range n.libraries {
		if !h.hasLibrary(library) {
			missing = append(missing, "the library "+library)
		}
	}
	for _, file := range n.dictionaries {
		if !exists(filepath.Join(h.shareDir, "tsearch_data", file)) {
			missing = append(missing, "the dictionary file "+file)
		}
	}
	return missing
}

// hasLibrary looks where PostgreSQL would. Loading the library instead would run its code.
func (h hostFiles) hasLibrary(name string) bool {
	places := []string{name}
	// Since PostgreSQL 18, a name in $libdir is looked for along the path too.
	if bare := strings.TrimPrefix(name, "$libdir/"); !strings.Contains(bare, "/") {
		for dir := range strings.SplitSeq(h.libraryPath, ":") {
			places = append(places, filepath.Join(dir, bare))
		}
	}
	return slices.ContainsFunc(places, func(place string) bool {
		place = disk.Resolve(h.dataDir, strings.Replace(place, "$libdir", h.libDir, 1))
		return exists(place) || exists(place+".so")
	})
}

func exists(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}
