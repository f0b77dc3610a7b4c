package lab

import (
	"context"
	"fmt"
	"time"
)

// relay delays the packets of a lab that has a round trip. It is in no region,
// so no fault touches it.
var relay = Member{Name: "relay", Kind: "relay", Region: Outside}

// createNetwork makes the network, and returns once it carries packets.
func (l *Lab) createNetwork(loss int) error {
	if err := l.Network.Create(); err != nil {
		return err
	}
	if loss != 0 {
		if err := l.Network.SetLoss(loss); err != nil {
			return err
		}
	}
	if l.Network.RoundTrip == 0 {
		return nil
	}
	cmd := l.command(context.Background(), l.drctl(), "lab", "relay", "--lab", l.Dir)
	cmd.SysProcAttr = l.attributes(nil)
	if err := l.launch(relay, cmd); err != nil {
		return err
	}
	if err := Await(context.Background(), 10*time.Second, "the relay", l.Network.CheckPaths); err != nil {
		return fmt.Errorf("%w\n%s", err, logTail(l.LogFile(relay), 5))
	}
	return nil
}
