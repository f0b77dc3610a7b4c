package capacity

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/provider/capacity/kube"
)

// quantities has amounts, such as "250m" or "2Gi", by the kind of resource.
type quantities map[string]resource.Quantity

func (q quantities) of(kind string) float64 { return new(q[kind]).AsApproximateFloat64() }

type podSpec struct {
	Containers []struct {
		Resources struct{ Requests, Limits quantities }
	}
}

type resourceQuota struct {
	Metadata kubeMeta
	Spec     struct {
		Scopes        []string
		ScopeSelector *struct{}
	}
	Status struct{ Hard, Used quantities }
}

// Headroom is what runs, and as many more pods as the namespace's quotas have room for.
func (r replicas) Headroom(ctx context.Context) (summary.Headroom, error) {
	c, err := r.connect(ctx)
	if err != nil {
		return summary.Headroom{}, err
	}
	workload, err := kube.Get[kubeWorkload](ctx, c.Client, c.path)
	if err != nil {
		return summary.Headroom{}, err
	}
	if failure := workload.failure(); failure != "" {
		return summary.Headroom{Most: workload.Status.ReadyReplicas, Limit: failure}, nil
	}
	quotas, err := kube.List[resourceQuota](ctx, c.Client, "/api/v1/namespaces/"+c.Namespace+"/resourcequotas")
	return workload.roomWithin(quotas), err
}

func (w kubeWorkload) roomWithin(quotas []resourceQuota) summary.Headroom {
	room := unlimited
	for _, quota := range quotas {
		// A quota with a scope may not cover these pods.
		if len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil {
			continue
		}
		for _, kind := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
			each := w.Spec.Template.Spec.takes(kind)
			if each == 0 {
				continue
			}
			// The nudge keeps 0.3 / 0.1 from coming out below 3.
			more := math.Floor(max(0, quota.Status.Hard.of(kind)-quota.Status.Used.of(kind))/each + 1e-9)
			if most := float64(w.Status.Replicas) + more; most < float64(room.Most) {
				room = summary.Headroom{Most: int(most), Limit: fmt.Sprintf("the quota %s limits %s", quota.Metadata.Name, kind)}
			}
		}
	}
	return room
}

// takes is how much one pod counts against a resource of a quota.
func (p podSpec) takes(kind string) (sum float64) {
	if kind == "pods" || kind == "count/pods" {
		return 1
	}
	for _, container := range p.Containers {
		name, limit := strings.CutPrefix(kind, "limits.")
		name = strings.TrimPrefix(name, "requests.")
		// A request that is left out is the limit.
		if _, set := container.Resources.Requests[name]; set && !limit {
			sum += container.Resources.Requests.of(name)
		} else {
			sum += container.Resources.Limits.of(name)
		}
	}
	return sum
}
