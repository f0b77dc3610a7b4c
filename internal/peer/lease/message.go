// Package lease runs the write lease of package fencing between processes: the
// holder's renewals, the grantor's answers and the grantor's file.
//
// Renewals have a protocol, connections and goroutines of their own. Nothing on
// their path touches the disk, writes a log line or waits for anything slow.
package lease

import (
	"bufio"
	"encoding/json"
	"net"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// Clock reads a member's monotonic clock, which must run while the host sleeps.
type Clock func() fencing.Instant

// Progress is what a holder says of its database with each renewal. Its times
// are by the holder's clock, like the stamps in its heartbeats.
type Progress struct {
	// Stamp is the last moment at which the primary was running.
	Stamp time.Time `json:"stamp"`
	// Flushed is a position that covers every commit made before FlushedAt.
	Flushed   wal.Position `json:"flushed"`
	FlushedAt time.Time    `json:"flushed_at"`
}

// Request asks a grantor for a promise.
type Request struct {
	Formation model.Formation   `json:"formation"`
	Service   model.ServiceName `json:"service"`
	Epoch     fencing.Epoch     `json:"epoch"`
	Lease     time.Duration     `json:"lease_nanoseconds"`
	// Remaining is how much lease the holder has now.
	Remaining time.Duration `json:"remaining_nanoseconds"`
	Progress  Progress      `json:"progress"`
}

type reply struct {
	Promised bool `json:"promised"`
}

// maxMessage bounds a line of the protocol.
const maxMessage = 2048

// line is a connection that carries one JSON message a line.
type line struct {
	net.Conn
	reader *bufio.Reader
}

func newLine(conn net.Conn) *line { return &line{conn, bufio.NewReaderSize(conn, maxMessage)} }

func send[T Request | reply](l *line, message T) error { return json.NewEncoder(l).Encode(message) }

func receive[T Request | reply](l *line) (message T, err error) {
	data, err := l.reader.ReadSlice('\n')
	if err == nil {
		err = json.Unmarshal(data, &message)
	}
	return message, err
}
