package model

import "fmt"

// Size is what a workload is set to. It is stored.
type Size struct {
	Desired int `json:"desired"`
	// Bounded is set if an autoscaler may move Desired, from Min to Max.
	Bounded bool `json:"bounded,omitempty"`
	Min     int  `json:"min,omitempty"`
	Max     int  `json:"max,omitempty"`
}

func (s Size) String() string {
	if s.Bounded {
		return fmt.Sprintf("%d (%d to %d)", s.Desired, s.Min, s.Max)
	}
	return fmt.Sprint(s.Desired)
}
