//go:build !failpoints

package server

func failpoint(string) {}
