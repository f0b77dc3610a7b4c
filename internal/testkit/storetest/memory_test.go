package storetest

import (
	"testing"

	"github.com/failoverd/failoverd/backup"
)

func TestMemoryKeepsTheContract(t *testing.T) {
	Run(t, func(*testing.T) backup.Store { return new(Memory) })
}
