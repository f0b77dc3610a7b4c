package cluster

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func TestPipelineWhoseRepliesAreNotReadEnds(t *testing.T) {
	link, err := raft.NewTCPTransport("127.0.0.1:0", nil, 1, 10*time.Millisecond, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	defer link.Close()
	unbounded, err := link.AppendEntriesPipeline("self", link.LocalAddr())
	if err != nil {
		t.Fatal(err)
	}
	pipeline := boundedPipeline{unbounded, 50 * time.Millisecond}
	defer pipeline.Close()
	for range 2 * inFlight {
		if _, err = pipeline.AppendEntries(new(raft.AppendEntriesRequest), new(raft.AppendEntriesResponse)); err != nil {
			break
		}
	}
	if !errors.Is(err, raft.ErrPipelineShutdown) {
		t.Fatalf("got %v, want the pipeline to be shut down", err)
	}
}
