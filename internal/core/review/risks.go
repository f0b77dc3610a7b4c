package review

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// Risks lists what needs consent on the way from one topology to another. What
// the first already has was agreed to when it was applied.
func Risks(before, after model.Topology) (risks []summary.Risk) {
	for _, name := range after.ServiceNames() {
		for _, setting := range []string{"fsync", "full_page_writes"} {
			if isOff(parameter(after.Services[name], setting)) && !isOff(parameter(before.Services[name], setting)) {
				what := fmt.Sprintf("%s turns %s off, so a power cut or a crash of the host can corrupt its database", name, setting)
				risks = append(risks, summary.Risk{Consent: summary.CorruptionRisk, Service: name, What: what})
			}
		}
	}
	for _, name := range before.ServiceNames() {
		for _, loss := range backupLosses(before, after, name) {
			risks = append(risks, summary.Risk{Consent: summary.BackupLoss, Service: name, What: string(name) + " " + loss})
		}
	}
	return risks
}

func parameter(s model.Service, name string) string {
	if s.Database == nil {
		return ""
	}
	return s.Database.Parameters[name]
}

// isOff reads a boolean as PostgreSQL does: in any case, and cut as short as still has one meaning.
func isOff(value string) bool {
	value = strings.ToLower(strings.TrimSpace(value))
	return value != "" &&
		(strings.HasPrefix("false", value) || strings.HasPrefix("no", value) || slices.Contains([]string{"of", "off", "0"}, value))
}

// archives reports whether the parameters have PostgreSQL archive its own WAL.
func archives(s model.Service) bool {
	return !isOff(parameter(s, "archive_mode")) && cmp.Or(parameter(s, "archive_command"), parameter(s, "archive_library")) != ""
}

// backupLosses returns sentences whose subject is the service.
func backupLosses(before, after model.Topology, name model.ServiceName) (losses []string) {
	was := before.Services[name]
	is, stays := after.Services[name]
	dropsMode := parameter(is, "archive_mode") == "" && parameter(was, "archive_mode") != ""
	if stays && archives(was) && (!archives(is) || dropsMode) {
		losses = append(losses, "stops archiving WAL by its archive_command or archive_library")
	}
	switch old, next := was.Backup, is.Backup; {
	case old == nil:
		return losses
	case !stays:
		return []string{"is removed, and so is no longer backed up"}
	case next == nil:
		return append(losses, "is no longer backed up")
	case old.Engine != next.Engine:
		return append(losses, fmt.Sprintf("changes its engine to %s, which cannot restore the backups that %s took",
			next.Engine, old.Engine))
	case old.Stanza != next.Stanza:
		return append(losses, fmt.Sprintf("leaves the backups of the stanza %s", old.Stanza))
	}
	return append(losses, lesserBackups(before, after, name)...)
}

// lesserBackups compares two backup sections of one engine.
func lesserBackups(before, after model.Topology, name model.ServiceName) (losses []string) {
	old, next := before.Services[name].Backup, after.Services[name].Backup
	for _, repository := range old.Repositories {
		place := placeRepository(before.Repositories[repository])
		if !slices.ContainsFunc(next.Repositories,
			func(kept model.RepositoryName) bool { return placeRepository(after.Repositories[kept]) == place }) {
			losses = append(losses, fmt.Sprintf("is no longer backed up to, or restored from, the repository %s at %s", repository, place))
		}
	}
	if next.Retain < old.Retain {
		losses = append(losses, fmt.Sprintf("keeps its backups for %s instead of %s, so older ones are deleted",
			model.FormatDuration(next.Retain.Std()), model.FormatDuration(old.Retain.Std())))
	}
	if (next.Schedule == model.Schedule{} && old.Schedule != model.Schedule{}) {
		losses = append(losses, "takes no more backups by schedule")
	}
	return losses
}

// placeRepository is where a repository's objects are, whatever it is called and however it is reached.
func placeRepository(r model.Repository) string {
	if r.Path != "" {
		return path.Clean(r.Path)
	}
	return cmp.Or(strings.TrimSuffix(r.S3.Endpoint, "/"), "s3:/") + "/" + path.Join(r.S3.Bucket, r.S3.Prefix)
}
