//go:build !failpoints

package agent

func rejoinFailpoint(string) {}
