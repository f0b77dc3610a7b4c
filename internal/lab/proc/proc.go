// Package proc reads Linux's process table and signals processes without ever
// mistaking one for another that has since been given its pid.
package proc

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// ID names one process for as long as the machine is up.
type ID struct {
	PID int `json:"pid"`
	// Started is in clock ticks since boot.
	Started uint64 `json:"started"`
}

// Process is a live process.
type Process struct {
	ID
	Parent int
	// Stopped is set while it is frozen.
	Stopped bool
}

// Find returns the live process with a pid. One that only waits for its parent
// to notice its end is not live.
func Find(pid int) (Process, bool) {
	data, err := os.ReadFile(path(pid, "stat"))
	if err != nil {
		return Process{}, false
	}
	// The second field is a name in brackets, which may hold anything.
	fields := strings.Fields(string(data[strings.LastIndexByte(string(data), ')')+1:]))
	const state, parent, threads, started = 0, 1, 17, 19
	if len(fields) <= started || fields[state] == "X" || fields[state] == "Z" && fields[threads] == "1" {
		return Process{}, false
	}
	parentPID, parentErr := strconv.Atoi(fields[parent])
	ticks, ticksErr := strconv.ParseUint(fields[started], 10, 64)
	return Process{ID{pid, ticks}, parentPID, fields[state] == "T"}, parentErr == nil && ticksErr == nil
}

// Alive reports whether the process has not ended.
func (id ID) Alive() bool {
	process, ok := Find(id.PID)
	return ok && process.ID == id
}

// Signal signals the process. It is no error if the process has ended.
func (id ID) Signal(signal syscall.Signal) error {
	if id.PID <= 1 {
		return fmt.Errorf("refusing to signal pid %d, which is init or means many processes", id.PID)
	}
	// The handle is a pidfd, so it stays with the process that Alive checks.
	handle, err := os.FindProcess(id.PID)
	if err != nil {
		return err
	}
	defer func() { _ = handle.Release() }()
	if !id.Alive() {
		return nil
	}
	if err := handle.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("signalling process %d: %w", id.PID, err)
	}
	return nil
}

// Args returns the command line.
func (id ID) Args() []string {
	data, _ := os.ReadFile(path(id.PID, "cmdline"))
	return strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00")
}

// Program returns the file being run, or "" for another user's process.
func (id ID) Program() string { return id.link("exe") }

// Dir returns the working directory, or "" for another user's process.
func (id ID) Dir() string { return id.link("cwd") }

func (id ID) link(name string) string {
	target, _ := os.Readlink(path(id.PID, name))
	return strings.TrimSuffix(target, " (deleted)")
}

// Resident returns the bytes of memory that the process has resident.
func (id ID) Resident() (int, error) {
	data, err := os.ReadFile(path(id.PID, "statm"))
	if err != nil {
		return 0, err
	}
	var size, resident int
	_, err = fmt.Sscan(string(data), &size, &resident)
	return resident * os.Getpagesize(), err
}

func path(pid int, name string) string { return fmt.Sprintf("/proc/%d/%s", pid, name) }

// Table is the live processes at one moment.
type Table []Process

// Snapshot reads the process table.
func Snapshot() (Table, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var table Table
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if process, ok := Find(pid); ok {
				table = append(table, process)
			}
		}
	}
	return table, nil
}

// Where returns the processes that match.
func (t Table) Where(matches func(Process) bool) Table {
	return slices.DeleteFunc(slices.Clone(t), func(p Process) bool { return !matches(p) })
}

// Has reports whether the table holds a pid.
func (t Table) Has(pid int) bool {
	return slices.ContainsFunc(t, func(p Process) bool { return p.PID == pid })
}

// Family returns roots and their descendants, each parent before its children.
func (t Table) Family(roots Table) Table {
	family := roots.Where(func(p Process) bool { return !roots.Has(p.Parent) })
	for i := 0; i < len(family); i++ {
		parent := family[i].PID
		family = append(family, t.Where(func(p Process) bool { return p.Parent == parent && !family.Has(p.PID) })...)
	}
	return family
}

// Signal signals every process, in order.
func (t Table) Signal(signal syscall.Signal) error {
	var errs []error
	for _, process := range t {
		errs = append(errs, process.Signal(signal))
	}
	return errors.Join(errs...)
}
