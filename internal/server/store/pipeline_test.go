package store

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func TestPipelineWhoseRepliesAreNotReadEnds(t *testing.T) {
	link, err := raft.NewTCPTransport("127.0.0.1:0", nil, 1, time.Minute, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	defer link.Close()
	go func() {
		for {
			select {
			case request := <-link.Consumer():
				request.Respond(new(raft.AppendEntriesResponse), nil)
			case <-t.Context().Done():
				return
			}
		}
	}()
	unbounded, err := link.AppendEntriesPipeline("self", link.LocalAddr())
	if err != nil {
		t.Fatal(err)
	}
	pipeline := boundedPipeline{unbounded, time.Second}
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
