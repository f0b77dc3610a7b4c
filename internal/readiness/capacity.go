package readiness

import "github.com/failoverd/failoverd/internal/api"

func (s subject) checkCapacity() api.Finding {
	if len(s.Spec.Capacity) == 0 || s.target.Region == "" {
		return api.Finding{}
	}
	finding := ok("%s has room for all its capacity", s.target.Region)
	for i, spec := range s.Spec.Capacity {
		switch room, known := s.Members[s.Checker].Headroom[i]; {
		case !known:
			finding = warning("give it a headroom hook", "nothing says whether %s could run the %d of capacity[%d]", s.target.Region, spec.Active, i)
		case room.Error != "":
			return failure("mend the hook or the credentials", "the headroom of capacity[%d] cannot be read: %s", i, room.Error)
		case room.Most < spec.Active:
			return failure("raise the quota or the limit there", "%s could run only %d of the %d of capacity[%d]", s.target.Region, room.Most, spec.Active, i)
		}
	}
	return finding
}
