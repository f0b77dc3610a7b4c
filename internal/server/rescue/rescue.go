// Package rescue is the last resorts, which a person runs on a member's own host
// when the servers have no majority. Each rests on that person's word that some
// hosts are off, where everything else rests on a proof.
package rescue

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
)

const callTimeout = 3 * time.Second

// Console is the person.
type Console struct {
	In  io.Reader
	Out io.Writer
}

// swear has the person type that some members are off.
func (c Console) swear(members []model.MemberName) error {
	words := state.List(members) + " are off"
	if len(members) == 1 {
		words = string(members[0]) + " is off"
	}
	fmt.Fprintf(c.Out, "To go on, type: %s\n> ", words)
	line, _ := bufio.NewReader(io.LimitReader(c.In, 4096)).ReadString('\n') // A failed read is a no.
	if !strings.EqualFold(strings.Join(strings.Fields(line), " "), words) {
		return errors.New("not confirmed; nothing was changed")
	}
	return nil
}

func call[Out, In any](ctx context.Context, dir nodedir.Dir, role model.Role, at api.Endpoint, route api.Route, in In) (Out, error) {
	peer := api.NewPeer(dir.Credentials, model.Identity{Role: role, Name: at.Name}, at.Address, nil)
	defer peer.Close()
	return api.Call[Out](ctx, peer, route, in)
}

// askAll returns the answers of those members that give one soon.
func askAll[Out any](
	ctx context.Context, dir nodedir.Dir, role model.Role, members map[model.MemberName]model.Address, route api.Route,
) map[model.MemberName]Out {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var mu sync.Mutex
	var calls sync.WaitGroup
	answers := map[model.MemberName]Out{}
	for _, at := range api.Endpoints(members) {
		calls.Go(func() {
			if answer, err := call[Out](ctx, dir, role, at, route, api.Empty{}); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[at.Name] = answer
			}
		})
	}
	calls.Wait()
	return answers
}

func requireNoLeader(pings map[model.MemberName]api.Ping) error {
	for name, ping := range pings {
		if ping.Current {
			return fmt.Errorf("the servers have a leader, as %s says, so use drctl; nothing was changed", name)
		}
	}
	return nil
}
