package proc

import (
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
)

func TestSignalReachesOnlyTheSameProcess(t *testing.T) {
	child := exec.CommandContext(t.Context(), "sleep", "60")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	process, ok := Find(child.Process.Pid)
	if !ok || process.Parent != os.Getpid() {
		t.Fatalf("Find = %+v, %v; want a child of this process", process, ok)
	}
	earlier := ID{PID: process.PID, Started: process.Started - 1}
	if err := earlier.Signal(syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	if err := process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := child.Wait(); err == nil || err.Error() != "signal: terminated" {
		t.Errorf("the child ended with %v, want the signal that was meant for it", err)
	}
	if process.Alive() {
		t.Error("the child is alive after its end")
	}
}

func TestSignalRefusesPidsThatMeanManyProcesses(t *testing.T) {
	for _, pid := range []int{-1, 0, 1} {
		// Signal 0 delivers nothing.
		if err := (ID{PID: pid}).Signal(0); err == nil {
			t.Errorf("pid %d was accepted", pid)
		}
	}
}

func TestFamilyPutsParentsFirstAndLeavesStrangersOut(t *testing.T) {
	process := func(pid, parent int) Process { return Process{ID: ID{PID: pid}, Parent: parent} }
	table := Table{process(5, 20), process(10, 1), process(11, 1), process(20, 10)}
	got := table.Family(Table{process(20, 10), process(10, 1)})
	if want := (Table{process(10, 1), process(20, 10), process(5, 20)}); !slices.Equal(got, want) {
		t.Errorf("Family = %v, want %v", got, want)
	}
}
