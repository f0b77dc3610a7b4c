package model

import (
	"fmt"
	"slices"
	"strings"
)

// maxNames keeps a report, and the state, small whatever a database holds.
const maxNames = 20

// Names are the first of a list that may be very long. Its JSON is a stored format.
type Names struct {
	First []string `json:"first,omitempty"`
	// Count is the length of the whole list.
	Count int `json:"count"`
}

// NamesOf keeps the start of a list.
func NamesOf(all []string) Names {
	if len(all) == 0 {
		return Names{}
	}
	return Names{slices.Clone(all[:min(len(all), maxNames)]), len(all)}
}

// Plus returns one list after the other.
func (n Names) Plus(other Names) Names {
	return Names{NamesOf(slices.Concat(n.First, other.First)).First, n.Count + other.Count}
}

func (n Names) String() string {
	text := strings.Join(n.First, ", ")
	if more := n.Count - len(n.First); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

// Unprotected is what a move can lose although commits wait for the standby. Its JSON is a stored format.
type Unprotected struct {
	// Unlogged are the unlogged tables and sequences that hold data. Any move empties them.
	Unlogged Names `json:"unlogged,omitzero"`
	// Asynchronous are the roles, databases, subscriptions and functions whose commits do not wait for the standby.
	Asynchronous Names `json:"asynchronous,omitzero"`
	// Unsafe are the settings, such as fsync, that are off on a node, so that a crash of its host can undo commits.
	Unsafe Names `json:"unsafe,omitzero"`
}

// IsZero reports whether everything is protected.
func (u Unprotected) IsZero() bool { return u.Unlogged.Count == 0 && !u.RisksCommits() }

// RisksCommits reports whether a failover could lose commits to ordinary tables.
func (u Unprotected) RisksCommits() bool { return u.Asynchronous.Count+u.Unsafe.Count > 0 }

// String lists what is at stake, to follow words such as "not protected:".
func (u Unprotected) String() string {
	var parts []string
	if u.Unlogged.Count > 0 {
		parts = append(parts, "the unlogged data in "+u.Unlogged.String())
	}
	if u.Asynchronous.Count > 0 {
		parts = append(parts, "the last commits of "+u.Asynchronous.String())
	}
	if u.Unsafe.Count > 0 {
		parts = append(parts, "commits before a crash of a host, with "+u.Unsafe.String())
	}
	return strings.Join(parts, "; ")
}

// Hazards are what an agent has found in its PostgreSQL that weakens the protection.
type Hazards struct {
	// Unlogged and Functions come only from a primary, and are absent until it has looked.
	Unlogged  *Names `json:"unlogged,omitempty"`
	Functions *Names `json:"functions,omitempty"`
	// Asynchronous are the roles, databases and subscriptions whose commits wait for no standby.
	Asynchronous Names `json:"asynchronous,omitzero"`
	// Off are those of fsync and full_page_writes that are.
	Off    []string `json:"off,omitempty"`
	Replay Replay   `json:"replay,omitzero"`
}

// Replay is what keeps a standby from applying the log that it has received.
type Replay struct {
	Paused bool `json:"paused,omitempty"`
	// Delay is its recovery_min_apply_delay.
	Delay Duration `json:"delay_seconds,omitempty"`
	// Behind is how long ago it received the oldest log that it has yet to apply.
	Behind Duration `json:"behind_seconds,omitempty"`
	// Stuck is set if it has long applied nothing, and not because of a query, which a promotion would end.
	Stuck bool `json:"stuck,omitempty"`
}
