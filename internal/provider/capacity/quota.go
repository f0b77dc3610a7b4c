package capacity

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/provider/capacity/kube"
)

type podSpec struct {
	Containers []struct {
		Resources struct{ Requests, Limits map[string]kube.Quantity }
	}
}

type resourceQuota struct {
	Metadata kubeMeta
	Spec     struct {
		Scopes        []string
		ScopeSelector *struct{}
	}
	Status struct{ Hard, Used map[string]kube.Quantity }
}

// Headroom is what runs, and as many more pods as the namespace's quotas have room for.
func (r replicas) Headroom(ctx context.Context) (model.Headroom, error) {
	c, err := r.connect(ctx)
	if err != nil {
		return model.Headroom{}, err
	}
	workload, err := kube.Get[kubeWorkload](ctx, c.Client, c.path)
	if err != nil {
		return model.Headroom{}, err
	}
	if failure := workload.failure(); failure != "" {
		return model.Headroom{Most: workload.Status.ReadyReplicas, Limit: failure}, nil
	}
	quotas, err := kube.List[resourceQuota](ctx, c.Client, "/api/v1/namespaces/"+c.Namespace+"/resourcequotas")
	return workload.roomWithin(quotas), err
}

func (w kubeWorkload) roomWithin(quotas []resourceQuota) model.Headroom {
	room := unlimited
	for _, quota := range quotas {
		// A quota with a scope may not cover these pods.
		if len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil {
			continue
		}
		for _, resource := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
			each := w.Spec.Template.Spec.takes(resource)
			if each == 0 {
				continue
			}
			// The nudge keeps 0.3 / 0.1 from coming out below 3.
			more := math.Floor(float64(max(0, quota.Status.Hard[resource]-quota.Status.Used[resource])/each) + 1e-9)
			if most := float64(w.Status.Replicas) + more; most < float64(room.Most) {
				room = model.Headroom{Most: int(most), Limit: fmt.Sprintf("the quota %s limits %s", quota.Metadata.Name, resource)}
			}
		}
	}
	return room
}

// takes is how much one pod counts against a resource of a quota.
func (p podSpec) takes(resource string) (sum kube.Quantity) {
	if resource == "pods" || resource == "count/pods" {
		return 1
	}
	for _, container := range p.Containers {
		name, limit := strings.CutPrefix(resource, "limits.")
		name = strings.TrimPrefix(name, "requests.")
		// A request that is left out is the limit.
		if request, set := container.Resources.Requests[name]; set && !limit {
			sum += request
		} else {
			sum += container.Resources.Limits[name]
		}
	}
	return sum
}
