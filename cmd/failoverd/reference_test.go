//go:build linux

package main

import (
	"testing"

	"github.com/failoverd/failoverd/internal/testkit/generated"
)

func TestGeneratedCommandReferenceIsCurrent(t *testing.T) {
	generated.Part(t, "../../docs/commands.md", "failoverd", generated.Commands(command()))
}
