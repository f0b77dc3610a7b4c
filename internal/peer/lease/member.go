package lease

import (
	"path/filepath"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

const memberFormat = 1

// Member is the state file of an admitted server or agent. Its admission and
// its revocations are in one file, so that it cannot have one without the other.
type Member struct {
	Formation   model.Formation             `json:"formation"`
	Incarnation model.Incarnation           `json:"incarnation"`
	Grants      map[model.ServiceName]grant `json:"grants"`
}

type grant struct {
	Memory  fencing.Memory     `json:"memory"`
	Version uint64             `json:"version"`
	Nodes   []model.MemberName `json:"nodes"`
}

// LoadMember reads the state file in a directory. It is false for a member
// that must be admitted first.
func LoadMember(dir string) (Member, bool, error) {
	return durable.Load[Member](filepath.Join(dir, nodedir.MemberFile), memberFormat)
}

// Admitted returns the state of a member that has just been admitted.
func Admitted(incarnation model.Incarnation, admission api.Admission) Member {
	member := Member{admission.Formation, incarnation, map[model.ServiceName]grant{}}
	for service, granting := range admission.Grants {
		member.Grants[service] = grant{fencing.Memory{Revoked: granting.Revoked, Length: granting.Length.Std()}, granting.Version, granting.Nodes}
	}
	return member
}

// SaveAdmission makes the state file of a member that has just been admitted.
func SaveAdmission(dir string, incarnation model.Incarnation, admission api.Admission) (Member, error) {
	member := Admitted(incarnation, admission)
	return member, member.save(dir)
}

func (m Member) save(dir string) error {
	return durable.Save(filepath.Join(dir, nodedir.MemberFile), memberFormat, m)
}
