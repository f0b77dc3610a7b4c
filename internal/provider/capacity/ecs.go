package capacity

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	scaling "github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	scalingtypes "github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/provider/aws/awsconf"
)

// ecsService is a service of ECS, with its target in Application Auto Scaling if it has one.
type ecsService struct {
	cluster, name string
	access        model.AWS
	nodeDir       string
}

// ecsCalls are the calls about one service.
type ecsCalls struct {
	ecsService
	ecs     *ecs.Client
	scaling *scaling.Client
}

func (s ecsService) connect(ctx context.Context) (ecsCalls, error) {
	cfg, err := awsconf.LoadNoRetries(ctx, s.access, s.nodeDir)
	if err != nil {
		return ecsCalls{}, err
	}
	return ecsCalls{s, ecs.NewFromConfig(cfg), scaling.NewFromConfig(cfg)}, nil
}

func (s ecsService) Read(ctx context.Context) (reading api.Reading, err error) {
	c, err := s.connect(ctx)
	if err != nil {
		return reading, err
	}
	service, err := c.describe(ctx)
	if err != nil {
		return reading, err
	}
	if reading.Size, err = c.bounds(ctx); err != nil {
		return reading, err
	}
	reading.Size.Desired = int(service.DesiredCount)
	if reading.Ready, err = c.readyTasks(ctx); reading.Ready < reading.Size.Desired && len(service.Events) > 0 {
		reading.Trouble = aws.ToString(service.Events[0].Message)
	}
	return reading, err
}

func (s ecsService) Resize(ctx context.Context, change api.Resize) error {
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	// The bounds go first, or the autoscaler would pull the count back between them.
	if change.Rebounds() {
		if err := c.register(ctx, change); err != nil {
			return err
		}
	}
	service, err := c.describe(ctx)
	if err != nil || !change.Sets(int(service.DesiredCount)) {
		return err
	}
	return c.update(ctx, new(int32(change.To.Desired)))
}

// Try sends updates that name the service and nothing else.
func (s ecsService) Try(ctx context.Context) error {
	reading, err := s.Read(ctx)
	if err != nil {
		return err
	}
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	// Any registration moves a count that is outside the bounds.
	if size := reading.Size; size.Bounded && size.Min <= size.Desired && size.Desired <= size.Max {
		if err := c.register(ctx, api.Resize{}); err != nil {
			return err
		}
	}
	return c.update(ctx, nil)
}

func (s ecsService) Headroom(ctx context.Context) (summary.Headroom, error) {
	reading, err := s.Read(ctx)
	// Its events say "was unable to place a task" and "is unable to consistently start tasks".
	if strings.Contains(reading.Trouble, "unable to") {
		return summary.Headroom{Most: reading.Ready, Limit: reading.Trouble}, err
	}
	return unlimited, err
}

func (c ecsCalls) describe(ctx context.Context) (types.Service, error) {
	found, err := c.ecs.DescribeServices(ctx, &ecs.DescribeServicesInput{Cluster: &c.cluster, Services: []string{c.name}})
	switch {
	case err != nil:
		return types.Service{}, err
	case len(found.Services) == 0 || aws.ToString(found.Services[0].Status) != "ACTIVE":
		return types.Service{}, fmt.Errorf("the ECS cluster %s in %s has no active service %s", c.cluster, c.access.Region, c.name)
	case found.Services[0].SchedulingStrategy == types.SchedulingStrategyDaemon:
		return types.Service{}, fmt.Errorf("the ECS service %s is a daemon, which has no count to set; "+
			"scale its cluster's Auto Scaling group", c.name)
	}
	return found.Services[0], nil
}

func (c ecsCalls) update(ctx context.Context, desired *int32) error {
	_, err := c.ecs.UpdateService(ctx, &ecs.UpdateServiceInput{Cluster: &c.cluster, Service: &c.name, DesiredCount: desired})
	return err
}

func (c ecsCalls) resource() string { return "service/" + c.cluster + "/" + c.name }

func (c ecsCalls) bounds(ctx context.Context) (model.Size, error) {
	pages := scaling.NewDescribeScalableTargetsPaginator(c.scaling, &scaling.DescribeScalableTargetsInput{
		ServiceNamespace: scalingtypes.ServiceNamespaceEcs, ScalableDimension: scalingtypes.ScalableDimensionECSServiceDesiredCount,
		ResourceIds: []string{c.resource()},
	}, func(options *scaling.DescribeScalableTargetsPaginatorOptions) { options.StopOnDuplicateToken = true })
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return model.Size{}, err
		}
		if targets := page.ScalableTargets; len(targets) > 0 {
			least, most := aws.ToInt32(targets[0].MinCapacity), aws.ToInt32(targets[0].MaxCapacity)
			return model.Size{Bounded: true, Min: int(least), Max: int(most)}, nil
		}
	}
	return model.Size{}, nil
}

func (c ecsCalls) register(ctx context.Context, change api.Resize) error {
	_, err := c.scaling.RegisterScalableTarget(ctx, &scaling.RegisterScalableTargetInput{
		ServiceNamespace: scalingtypes.ServiceNamespaceEcs, ScalableDimension: scalingtypes.ScalableDimensionECSServiceDesiredCount,
		ResourceId:  new(c.resource()),
		MinCapacity: ifChanged(change.From.Min, change.To.Min), MaxCapacity: ifChanged(change.From.Max, change.To.Max),
	})
	return err
}

// readyTasks counts those that run and pass their health checks. The service's
// own running count includes tasks that have yet to pass them.
func (c ecsCalls) readyTasks(ctx context.Context) (ready int, err error) {
	checked := map[string]bool{}
	// A page has at most 100, which is as many as DescribeTasks takes.
	pages := ecs.NewListTasksPaginator(c.ecs, &ecs.ListTasksInput{Cluster: &c.cluster, ServiceName: &c.name},
		func(options *ecs.ListTasksPaginatorOptions) { options.StopOnDuplicateToken = true })
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return 0, err
		} else if len(page.TaskArns) == 0 {
			continue
		}
		found, err := c.ecs.DescribeTasks(ctx, &ecs.DescribeTasksInput{Cluster: &c.cluster, Tasks: page.TaskArns})
		if err != nil {
			return 0, err
		}
		for _, task := range found.Tasks {
			if aws.ToString(task.LastStatus) != "RUNNING" || task.HealthStatus == types.HealthStatusUnhealthy {
				continue
			}
			// The health is unknown both with no check and before the first result.
			definition := aws.ToString(task.TaskDefinitionArn)
			if _, known := checked[definition]; !known && task.HealthStatus != types.HealthStatusHealthy {
				if checked[definition], err = c.hasHealthCheck(ctx, definition); err != nil {
					return 0, err
				}
			}
			if task.HealthStatus == types.HealthStatusHealthy || !checked[definition] {
				ready++
			}
		}
	}
	return ready, nil
}

func (c ecsCalls) hasHealthCheck(ctx context.Context, definition string) (bool, error) {
	found, err := c.ecs.DescribeTaskDefinition(ctx, &ecs.DescribeTaskDefinitionInput{TaskDefinition: &definition})
	if err != nil || found.TaskDefinition == nil {
		return false, err
	}
	return slices.ContainsFunc(found.TaskDefinition.ContainerDefinitions, func(container types.ContainerDefinition) bool {
		return container.HealthCheck != nil && (container.Essential == nil || *container.Essential)
	}), nil
}
