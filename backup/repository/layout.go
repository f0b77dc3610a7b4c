package repository

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/xlog"
)

// The folders of an archive.
const (
	walFolder     = "wal/"
	pointsFolder  = "points/"
	dataFolder    = "data/"
	backupsFolder = "backups/"

	verifiedSuffix = ".verified"
	expiredPrefix  = backupsFolder + "expired-"
	damagedPrefix  = backupsFolder + "damaged-"
	checkedPrefix  = backupsFolder + "checked-"
	pieceInfix     = ".piece-"
	startedName    = "started"
	idTimeLayout   = "20060102-150405"
)

var idPattern = regexp.MustCompile(`^\d{8}-\d{6}-[a-z2-7]{6}$`)

// NewID names a backup so that names sort by the second in which each started.
func NewID(started time.Time) backup.ID {
	return backup.ID(started.UTC().Format(idTimeLayout) + "-" + strings.ToLower(rand.Text()[:6]))
}

func validID(id backup.ID) bool        { return idPattern.MatchString(string(id)) }
func manifestName(id backup.ID) string { return backupsFolder + string(id) }
func verifiedName(id backup.ID) string { return manifestName(id) + verifiedSuffix }
func dataFolderOf(id backup.ID) string { return dataFolder + string(id) + "/" }

// PartName is that of the object which holds a part of a backup, counted from zero.
func PartName(id backup.ID, n int) string { return fmt.Sprintf("%s%08d", dataFolderOf(id), n) }

func checkWALName(file string) error {
	if !wal.IsSegment(file) && !wal.IsHistory(file) {
		return fmt.Errorf("%q is not the name of a WAL segment or a history file", file)
	}
	return nil
}

// walName spreads segments over folders, each with 4 GiB of one timeline.
func walName(file string) string {
	if wal.IsSegment(file) {
		return walFolder + file[:16] + "/" + file
	}
	return walFolder + file
}

func pieceName(file string, d seal.Digest) string { return walName(file) + pieceInfix + string(d) }
func conflictName(file string, d seal.Digest) string {
	return walName(file) + ".conflict-" + string(d)
}
func expiredName(before backup.LSN) string {
	return fmt.Sprintf("%s%016X", expiredPrefix, uint64(before))
}

// damagedName is that of the note which has readers look closely at an object.
func damagedName(name string) string { return damagedPrefix + strings.ReplaceAll(name, "/", "+") }

// pointFolder hides the name of a restore point, which a user chose.
func pointFolder(system backup.SystemID, point string) string {
	sum := sha256.Sum256([]byte(string(system) + "/" + point))
	return fmt.Sprintf("%s%x/", pointsFolder, sum[:16])
}

func pointName(system backup.SystemID, segment string, point xlog.Point) string {
	return fmt.Sprintf("%s%s.%016X", pointFolder(system, point.Name), segment, uint64(point.LSN))
}
