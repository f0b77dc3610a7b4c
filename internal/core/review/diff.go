// Package review says what applying a topology would do: what changes, what is weak
// in it, and what needs a person's consent. It is pure.
package review

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Diff lists what differs between two topologies, as lines that start with
// "+" (added), "-" (removed) or "~" (changed). The first may be the zero Topology.
func Diff(before, after model.Topology) []string {
	return diff("", outlineOf(before), outlineOf(after))
}

type outlineKind int

const (
	absent outlineKind = iota
	single
	sequence
	keyed
)

// outline is a topology's JSON form in the words of the file. Working from it
// means that no field that is stored can be left out of a difference.
type outline struct {
	kind   outlineKind
	text   string
	items  []outline
	fields map[string]outline
}

func outlineOf(t model.Topology) outline {
	data, _ := json.Marshal(t) // Strings, numbers, and maps and lists of them always encode.
	o := readOutline(data, false)
	if t.Cluster == "" {
		delete(o.fields, "cluster")
	}
	return o
}

// readOutline is given only what the encoder wrote, so it has no errors to report.
func readOutline(data json.RawMessage, isDuration bool) outline {
	o := outline{kind: single, text: string(data)}
	switch {
	case isDuration:
		var d model.Duration
		_ = json.Unmarshal(data, &d)
		o.text = model.FormatDuration(d.Std())
	case bytes.HasPrefix(data, []byte(`"`)):
		_ = json.Unmarshal(data, &o.text)
		if o.text == "" || strings.ContainsAny(o.text, " \t\n,\"") {
			o.text = strconv.Quote(o.text)
		}
	case bytes.HasPrefix(data, []byte("[")):
		var items []json.RawMessage
		_ = json.Unmarshal(data, &items)
		o = outline{kind: sequence}
		for _, item := range items {
			o.items = append(o.items, readOutline(item, false))
		}
	case bytes.HasPrefix(data, []byte("{")):
		var fields map[string]json.RawMessage
		_ = json.Unmarshal(data, &fields)
		o = outline{kind: keyed, fields: map[string]outline{}}
		for key, value := range fields {
			if short, ok := strings.CutSuffix(key, "_seconds"); ok && !bytes.ContainsAny(value, `"{[`) {
				o.fields[short] = readOutline(value, true)
			} else if short, ok := strings.CutSuffix(key, "_nanoseconds"); ok && !bytes.ContainsAny(value, `"{[`) {
				o.fields[short] = readOutline(append(slices.Clip(value), "e-9"...), true)
			} else if string(value) != "null" {
				o.fields[key] = readOutline(value, false)
			}
		}
	}
	return o
}

func (o outline) String() string {
	switch o.kind {
	case sequence:
		return "[" + strings.Join(o.lines(), ", ") + "]"
	case keyed:
		var parts []string
		for _, key := range slices.Sorted(maps.Keys(o.fields)) {
			parts = append(parts, key+": "+o.fields[key].String())
		}
		return "{" + strings.Join(parts, ", ") + "}"
	default:
		return o.text
	}
}

func (o outline) lines() []string {
	lines := make([]string, len(o.items))
	for i, item := range o.items {
		lines[i] = item.String()
	}
	return lines
}

// flat reports whether the outline reads well on one line.
func (o outline) flat() bool {
	for _, field := range o.fields {
		if field.kind != single {
			return false
		}
	}
	return o.kind != sequence
}

func diff(path string, before, after outline) []string {
	switch {
	case before.kind == absent && after.flat():
		return []string{"+ " + path + ": " + after.String()}
	case after.kind == absent && before.flat():
		return []string{"- " + path + ": " + before.String()}
	case before.kind == sequence || after.kind == sequence:
		return diffLists(path, before.lines(), after.lines())
	case before.text != after.text:
		return []string{"~ " + path + ": " + before.text + " -> " + after.text}
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before.fields)), maps.Keys(after.fields))
	slices.Sort(keys)
	var changes []string
	for _, key := range slices.Compact(keys) {
		changes = append(changes, diff(strings.TrimPrefix(path+"."+key, "."), before.fields[key], after.fields[key])...)
	}
	return changes
}

// diffLists matches items by content, so that removing the first does not show
// as a change to all the rest.
func diffLists(path string, before, after []string) []string {
	removed, keptBefore := subtract(before, after)
	added, keptAfter := subtract(after, before)
	var changes []string
	for _, item := range removed {
		changes = append(changes, "- "+path+": "+item)
	}
	for _, item := range added {
		changes = append(changes, "+ "+path+": "+item)
	}
	if !slices.Equal(keptBefore, keptAfter) {
		changes = append(changes, "~ "+path+": the order changes")
	}
	return changes
}

func subtract(items, others []string) (only, shared []string) {
	left := map[string]int{}
	for _, other := range others {
		left[other]++
	}
	for _, item := range items {
		if left[item]--; left[item] >= 0 {
			shared = append(shared, item)
		} else {
			only = append(only, item)
		}
	}
	return only, shared
}
