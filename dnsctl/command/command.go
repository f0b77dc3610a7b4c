//go:build unix

// Package command publishes records through an executable, for any DNS host.
//
// With the arguments "get NAME TYPE..." it prints that name's records as a zone
// file has them, one on a line. With "swap" it removes the records in
// $FAILOVERD_REMOVE and adds those in $FAILOVERD_ADD, which have the same form,
// in one atomic change. It must fail, and change nothing, unless the records to
// remove are exactly those of their names and types, and none is in the way of those to add.
package command

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/dnsctl/owned"
	"github.com/failoverd/failoverd/internal/provider/hook"
)

const (
	callTimeout = 30 * time.Second
	// maxOutput is just below where the start of a hook's output is lost.
	maxOutput = 16_000
)

// Options say what to run for a zone.
type Options struct {
	Zone, Cluster string
	// Run names an executable in Dir. It is run with no shell.
	Dir, Run string
}

// New returns the provider of a zone.
func New(options Options) dnsctl.Remote {
	return owned.New(store(options), options.Zone, options.Cluster)
}

type store Options

func (store) Routes() bool                                  { return false }
func (store) Settled(context.Context, string) (bool, error) { return true, nil }
func (store) NameServers(context.Context) ([]string, error) { return nil, nil }

func (s store) Read(ctx context.Context, name string, types ...owned.Type) ([]owned.Set, error) {
	args := []string{"get", name}
	for _, kind := range types {
		args = append(args, string(kind))
	}
	output, err := s.run(ctx, args)
	if err != nil {
		return nil, err
	} else if len(output) > maxOutput {
		return nil, fmt.Errorf("the hook %s printed more than %d bytes; expected only the records of %s", s.Run, maxOutput, name)
	}
	var records []dns.RR
	for line := range strings.Lines(output) {
		// Any other line is a message, or a record of another name.
		if words := strings.Fields(line); len(words) == 0 || owned.Host(words[0]) != name {
			continue
		}
		record, err := dns.NewRR(strings.TrimSpace(line))
		if err != nil {
			return nil, fmt.Errorf("the hook %s printed %.200q; expected NAME TTL IN TYPE VALUE", s.Run, line)
		}
		records = append(records, record)
	}
	return owned.GroupRecords(records, name, types...), nil
}

func (s store) Swap(ctx context.Context, remove, add []owned.Set) (string, error) {
	if _, err := s.run(ctx, []string{"swap"},
		"FAILOVERD_REMOVE="+strings.Join(owned.Lines(remove...), "\n"),
		"FAILOVERD_ADD="+strings.Join(owned.Lines(add...), "\n")); err != nil {
		return "", err
	}
	return "", owned.ReadBack(ctx, s, add)
}

func (s store) run(ctx context.Context, args []string, env ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	output, err := hook.Run(ctx, s.Dir, s.Run, args, append(env, "FAILOVERD_ZONE="+s.Zone, "FAILOVERD_CLUSTER="+s.Cluster))
	if said := strings.TrimSpace(output); err != nil && said != "" {
		err = fmt.Errorf("%w: %.200q", err, said[strings.LastIndexByte(said, '\n')+1:])
	}
	return output, err
}
