package ec2

import (
	"context"
	"fmt"
	"net/url"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/provider/aws/awsconf"
)

// Instance returns a fencer that cuts an instance's power, and confirms once EC2
// shows it as stopped or terminated.
func Instance(config Config, id string) fencing.Fencer { return instance{config, id} }

type instance struct {
	Config
	id string
}

func (i instance) form() url.Values { return url.Values{"InstanceId.1": {i.id}} }

func (i instance) Check(ctx context.Context) error {
	if _, err := i.state(ctx); err != nil {
		return err
	}
	return i.dryRun(ctx, "StopInstances", i.form())
}

func (i instance) Fence(ctx context.Context, order fencing.Order) (string, error) {
	if err := order.Announce(ctx, "start the instance "+i.id); err != nil {
		return "", err
	}
	// The call comes first, since a description may be from before a recent start.
	// Force alone would still wait for the operating system.
	form := i.form()
	form.Set("Force", "true")
	form.Set("SkipOsShutdown", "true")
	refused := i.call(ctx, "StopInstances", form, nil)
	if refused != nil && awsconf.Code(refused) != "IncorrectInstanceState" {
		return "", refused
	}
	var state string
	err := await(ctx, func() (pending string, err error) {
		switch state, err = i.state(ctx); {
		case err != nil, state == "terminated", state == "stopped" && refused == nil:
			return "", err
		case refused != nil && state != "shutting-down":
			return "", refused
		}
		return fmt.Sprintf("the instance %s is still %s", i.id, state), nil
	})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("the instance %s is %s", i.id, state), nil
}

func (i instance) state(ctx context.Context) (string, error) {
	for form := i.form(); ; {
		var reply struct {
			Instances []struct {
				ID    string `xml:"instanceId"`
				State string `xml:"instanceState>name"`
			} `xml:"reservationSet>item>instancesSet>item"`
			Next string `xml:"nextToken"`
		}
		if err := i.call(ctx, "DescribeInstances", form, &reply); err != nil {
			return "", err
		}
		for _, found := range reply.Instances {
			if found.ID == i.id {
				return found.State, nil
			}
		}
		if reply.Next == "" || reply.Next == form.Get("NextToken") {
			return "", fmt.Errorf("EC2 does not list the instance %s", i.id)
		}
		form.Set("NextToken", reply.Next)
	}
}
