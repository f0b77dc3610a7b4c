//go:build !linux

package lab

import "syscall"

// CheckSystem keeps a lab from being made or opened here, so these only let
// drctl build.

func (l *Lab) attributes(*account) *syscall.SysProcAttr { return nil }
func checkOwner(string) error                           { return CheckSystem() }
func releaseSharedMemory(string)                        {}

func mountDisk(string, int64) error { return CheckSystem() }
func unmountDisk(string) error      { return CheckSystem() }
func isDisk(string, int64) bool     { return false }
