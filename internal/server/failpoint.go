//go:build !failpoints

package server

import "time"

func failpoint(string) {}

func clockStep() time.Duration { return 0 }
