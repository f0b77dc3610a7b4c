// Package proc reads Linux's process table and signals processes without ever
// mistaking one for another that has since been given its pid.
package proc

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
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
	stat, err := read(pid, procfs.Proc.Stat)
	if err != nil || stat.State == "X" || stat.State == "Z" && stat.NumThreads == 1 {
		return Process{}, false
	}
	return Process{ID{pid, stat.Starttime}, stat.PPID, stat.State == "T"}, true
}

func read[T any](pid int, fact func(procfs.Proc) (T, error)) (none T, err error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return none, err
	}
	return fact(process)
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

// Args returns the command line, which is one empty word if it cannot be read.
func (id ID) Args() []string {
	if args, _ := read(id.PID, procfs.Proc.CmdLine); len(args) > 0 {
		return args
	}
	return []string{""}
}

// Program returns the file being run, or "" for another user's process.
func (id ID) Program() string { return id.link(procfs.Proc.Executable) }

// Dir returns the working directory, or "" for another user's process.
func (id ID) Dir() string { return id.link(procfs.Proc.Cwd) }

func (id ID) link(which func(procfs.Proc) (string, error)) string {
	target, _ := read(id.PID, which)
	return strings.TrimSuffix(target, " (deleted)")
}

// Resident returns the bytes of memory that the process has resident.
func (id ID) Resident() (int, error) {
	pages, err := read(id.PID, procfs.Proc.Statm)
	return int(pages.Resident) * os.Getpagesize(), err
}

// Table is the live processes at one moment.
type Table []Process

// Snapshot reads the process table.
func Snapshot() (Table, error) {
	all, err := procfs.AllProcs()
	var table Table
	for _, each := range all {
		if process, ok := Find(each.PID); ok {
			table = append(table, process)
		}
	}
	return table, err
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
