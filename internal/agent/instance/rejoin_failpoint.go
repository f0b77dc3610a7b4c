//go:build !failpoints

package instance

func rejoinFailpoint(string) {}
