// Package guard is the postmaster's parent: a small process that outlives the
// agent and ends PostgreSQL when the write lease does.
//
// The guard stops PostgreSQL itself just before the deadline. Should it be
// frozen, a kernel timer kills it at the deadline, and its death, whatever the
// cause, sends the postmaster SIGQUIT. The guard leads its own session and the
// postmaster its own process group, so that death also orphans the group,
// which makes the kernel wake a frozen postmaster.
//
// The guard logs nothing, and touches the disk only before PostgreSQL starts
// and after its last process has gone. The package is empty except on Linux.
package guard
