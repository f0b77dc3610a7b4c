package capacity

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/provider/aws/awsconf"
)

// group is an EC2 Auto Scaling group.
type group struct {
	name    string
	access  model.AWS
	nodeDir string
}

func (g group) client(ctx context.Context) (*autoscaling.Client, error) {
	cfg, err := awsconf.LoadNoRetries(ctx, g.access, g.nodeDir)
	if err != nil {
		return nil, err
	}
	return autoscaling.NewFromConfig(cfg), nil
}

func (g group) describe(ctx context.Context, client *autoscaling.Client) (types.AutoScalingGroup, error) {
	pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(client,
		&autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{g.name}},
		func(options *autoscaling.DescribeAutoScalingGroupsPaginatorOptions) {
			options.StopOnDuplicateToken = true
		})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return types.AutoScalingGroup{}, err
		}
		if len(page.AutoScalingGroups) > 0 {
			return page.AutoScalingGroups[0], nil
		}
	}
	return types.AutoScalingGroup{}, fmt.Errorf("%s has no Auto Scaling group %s", g.access.Region, g.name)
}

func (g group) Read(ctx context.Context) (api.Reading, error) {
	reading, _, err := g.read(ctx)
	return reading, err
}

// read also says whether the group is kept from starting instances.
func (g group) read(ctx context.Context) (reading api.Reading, stuck bool, err error) {
	client, err := g.client(ctx)
	if err != nil {
		return reading, false, err
	}
	found, err := g.describe(ctx, client)
	if err != nil {
		return reading, false, err
	}
	reading.Size = model.Size{Desired: int(aws.ToInt32(found.DesiredCapacity)), Bounded: true,
		Min: int(aws.ToInt32(found.MinSize)), Max: int(aws.ToInt32(found.MaxSize))}
	for _, instance := range found.Instances {
		if instance.LifecycleState == types.LifecycleStateInService && aws.ToString(instance.HealthStatus) == "Healthy" {
			// With weights, the sizes are in their units.
			weight, _ := strconv.Atoi(aws.ToString(instance.WeightedCapacity))
			reading.Ready += max(weight, 1)
		}
	}
	isLaunch := func(p types.SuspendedProcess) bool { return aws.ToString(p.ProcessName) == "Launch" }
	switch {
	case found.Status != nil:
		reading.Trouble = "its status is: " + *found.Status
	case slices.ContainsFunc(found.SuspendedProcesses, isLaunch):
		reading.Trouble = "its Launch process is suspended"
	case reading.Ready < reading.Size.Desired:
		reading.Trouble = g.lastFailure(ctx, client)
	}
	return reading, reading.Trouble != "", nil
}

// lastFailure is why the latest activity failed. It only explains, so it has no error of its own.
func (g group) lastFailure(ctx context.Context, client *autoscaling.Client) string {
	latest, err := client.DescribeScalingActivities(ctx,
		&autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: &g.name, MaxRecords: new(int32(1))})
	if err != nil || len(latest.Activities) == 0 || latest.Activities[0].StatusCode != types.ScalingActivityStatusCodeFailed {
		return ""
	}
	return aws.ToString(latest.Activities[0].StatusMessage)
}

func (g group) Resize(ctx context.Context, change api.Resize) error {
	client, err := g.client(ctx)
	if err != nil {
		return err
	}
	update := &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: &g.name,
		MinSize:              ifChanged(change.From.Min, change.To.Min), MaxSize: ifChanged(change.From.Max, change.To.Max),
	}
	// A higher minimum lifts the desired count by itself, and cannot undo what a policy has just added.
	if !change.Grows() || change.To.Desired > change.To.Min {
		update.DesiredCapacity = ifChanged(change.From.Desired, change.To.Desired)
	}
	_, err = client.UpdateAutoScalingGroup(ctx, update)
	return err
}

func ifChanged(from, to int) *int32 {
	if from == to {
		return nil
	}
	return new(int32(to))
}

// Try sends an update that names the group and nothing else.
func (g group) Try(ctx context.Context) error {
	if _, err := g.Read(ctx); err != nil {
		return err
	}
	return g.Resize(ctx, api.Resize{})
}

func (g group) Headroom(ctx context.Context) (summary.Headroom, error) {
	reading, stuck, err := g.read(ctx)
	if stuck {
		return summary.Headroom{Most: reading.Ready, Limit: reading.Trouble}, nil
	}
	return unlimited, err
}
