// Package inspect reads from a running instance what could spoil a failover. It changes nothing, and waits for no lock.
package inspect

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"regexp"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/platform/disk"
)

// surveyLimit is how long the databases may take in all. Those that are left count as unread.
const surveyLimit = 15 * time.Second

// TakeSurvey looks at the instance, or if it is not running only at its host. It waits for no lock.
func TakeSurvey(ctx context.Context, i postgres.Instance, running bool) (s summary.DatabaseFacts, err error) {
	if s.Free, err = disk.FreeSpace(i.DataDir); err != nil {
		return s, err
	}
	if !running {
		said, err := pgbin.Run(ctx, i.BinDir, "postgres", "--version")
		s.Version = versionPattern.FindString(said)
		return s, err
	}
	visiting, cancel := context.WithTimeout(ctx, surveyLimit)
	defer cancel()
	var databases []listedDatabase
	var preloaded needs
	files := hostFiles{dataDir: i.DataDir}
	if err := look(ctx, i, "", func(conn *pgx.Conn) error {
		err := conn.QueryRow(ctx, `
			select current_setting('server_version'), array(select name::text from pg_available_extensions order by 1),
			       (select json_object_agg(name, default_version) from pg_available_extensions),
			       case when pg_is_in_recovery() then pg_is_wal_replay_paused() else false end,
			       exists (select from pg_tablespace where spcname !~ '^pg_'),
			       (select sum(pg_database_size(oid))::bigint from pg_database),
			       (select setting from pg_config where name = 'PKGLIBDIR'), (select setting from pg_config where name = 'SHAREDIR'),
			       array(select distinct btrim(library, ' "') from pg_db_role_setting, unnest(setconfig) as setting,
			                    string_to_table(substring(setting from '^session_preload_libraries=(.*)'), ',') as library
			             where btrim(library, ' "') <> '')`).
			Scan(&s.Version, &s.Available, &s.ExtensionVersions, &s.ReplayPaused, &s.Tablespaces, &s.Bytes,
				&files.libDir, &files.shareDir, &preloaded.libraries)
		if s.Version = versionPattern.FindString(s.Version); err != nil {
			return err
		}
		if databases, err = listDatabases(ctx, conn); err != nil {
			return err
		}
		return errors.Join(surveyAccess(ctx, conn, &s), surveyTimeZones(ctx, conn, &s), surveySettings(ctx, conn, &s))
	}); err != nil {
		return s, err
	}
	files.libraryPath = s.Settings["dynamic_library_path"]
	s.Lacking = files.lacking(preloaded)
	surveyTLS(i, &s)
	surveyDatabases(visiting, i, &s, databases, files)
	return s, nil
}

var versionPattern = regexp.MustCompile(`\d+(\.\d+)?`)

// surveyTLS reads the certificates that the settings name. They are public, unlike the key.
func surveyTLS(i postgres.Instance, s *summary.DatabaseFacts) {
	if s.Settings["ssl"] == "on" {
		s.Certificates, s.ClientAuthorities = certificatesIn(i, s.Settings["ssl_cert_file"]), certificatesIn(i, s.Settings["ssl_ca_file"])
	}
}

func certificatesIn(i postgres.Instance, file string) (certificates [][]byte) {
	text, _ := os.ReadFile(disk.Resolve(i.DataDir, file))
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err == nil {
			certificates = append(certificates, block.Bytes)
		}
	}
	return certificates
}
