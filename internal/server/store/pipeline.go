package store

import (
	"time"

	"github.com/hashicorp/raft"
)

// inFlight is how many requests a follower may have unanswered. With one, a commit
// waits for the round trip before its own; with many, a slow disk gets no batches.
const inFlight = 8

func (t *patientTransport) AppendEntriesPipeline(id raft.ServerID, target raft.ServerAddress) (raft.AppendPipeline, error) {
	pipeline, err := t.NetworkTransport.AppendEntriesPipeline(id, target)
	if err != nil {
		return nil, err
	}
	return boundedPipeline{pipeline, transportTimeout}, nil
}

// boundedPipeline closes itself when a send is stuck. Raft stops reading the replies
// at the first refusal but may send on, and would then wait for ever for room.
type boundedPipeline struct {
	raft.AppendPipeline
	timeout time.Duration
}

func (p boundedPipeline) AppendEntries(request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) (raft.AppendFuture, error) {
	defer time.AfterFunc(p.timeout, func() { _ = p.Close() }).Stop()
	return p.AppendPipeline.AppendEntries(request, reply)
}
