//go:build e2e && linux

// Command standin plays the nodes whose directories it is given, and prints
// their events as lines of JSON. It ends when its input does.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"io"
	"log"
	"log/slog"
	"os"
	"runtime/debug"
	"time"

	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/testkit/standin"
)

// stagger spreads the nodes' timers, as those of separate hosts are.
const stagger = 83 * time.Millisecond

func main() {
	timeRenewals := flag.Bool("time-renewals", false, "print how long each grantor takes over each renewal")
	flag.Parse()
	// The processor is shared with the servers that are being measured, and memory is not short.
	debug.SetGCPercent(400)
	// Hundreds of agents would bury the benchmark's own lines.
	slog.SetLogLoggerLevel(slog.LevelError)
	events := make(chan standin.Event, 1<<14)
	go printAll(events)
	for _, path := range flag.Args() {
		dir, err := nodedir.Open(path)
		if err != nil {
			log.Fatal(err)
		}
		node := &standin.Node{Dir: dir, Log: slog.Default(), TimeRenewals: *timeRenewals, Tell: func(e standin.Event) { events <- e }}
		go func() { log.Fatal(path, ": ", node.Run(context.Background())) }()
		time.Sleep(stagger)
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func printAll(events <-chan standin.Event) {
	out := bufio.NewWriter(os.Stdout)
	for event := range events {
		err := json.NewEncoder(out).Encode(event)
		if err == nil && len(events) == 0 {
			err = out.Flush()
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}
