package capacity

import (
	"cmp"
	"context"
	"fmt"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/disk"
	"github.com/failoverd/failoverd/internal/provider/capacity/kube"
)

// replicas is a Deployment or a StatefulSet, with its HorizontalPodAutoscaler if it has one.
type replicas struct {
	spec    model.Workload
	nodeDir string
}

// kubeCalls are the calls about one workload.
type kubeCalls struct {
	*kube.Client
	kind, name string
	// path is the workload's, and autoscalers that of the list of them.
	path, autoscalers string
}

type kubeMeta struct {
	Name            string `json:"name,omitempty"`
	ResourceVersion string `json:"resourceVersion,omitempty"`
	Generation      int64  `json:"generation,omitempty"`
}

type kubeWorkload struct {
	Metadata kubeMeta
	Spec     struct {
		Replicas int
		Template struct{ Spec podSpec }
	}
	Status struct {
		ObservedGeneration      int64
		Replicas, ReadyReplicas int
		Conditions              []struct{ Type, Status, Message string }
	}
}

// kubeScale is the subresource, as it is read and as it is patched.
type kubeScale struct {
	Metadata kubeMeta `json:"metadata"`
	Spec     struct {
		Replicas int `json:"replicas"`
	} `json:"spec"`
}

type kubeAutoscaler struct {
	Metadata kubeMeta
	Spec     struct {
		ScaleTargetRef           struct{ Kind, Name string }
		MinReplicas, MaxReplicas int
	}
}

type autoscalerPatch struct {
	Spec struct {
		Min *int32 `json:"minReplicas,omitempty"`
		Max *int32 `json:"maxReplicas,omitempty"`
	} `json:"spec"`
}

func (r replicas) connect(ctx context.Context) (c kubeCalls, err error) {
	if r.spec.Kubeconfig == "" {
		c.Client, err = kube.InCluster(kube.ServiceAccountDir)
	} else {
		c.Client, err = kube.FromFile(ctx, disk.Resolve(r.nodeDir, r.spec.Kubeconfig), r.spec.Context)
	}
	if err != nil {
		return c, err
	}
	c.Namespace = cmp.Or(r.spec.Namespace, c.Namespace)
	resource := "deployments"
	if c.kind, c.name = "Deployment", r.spec.Deployment; c.name == "" {
		c.kind, c.name, resource = "StatefulSet", r.spec.StatefulSet, "statefulsets"
	}
	c.path = fmt.Sprintf("/apis/apps/v1/namespaces/%s/%s/%s", c.Namespace, resource, c.name)
	c.autoscalers = fmt.Sprintf("/apis/autoscaling/v2/namespaces/%s/horizontalpodautoscalers", c.Namespace)
	return c, nil
}

// autoscaler finds the workload's, whose name is empty if there is none.
func (c kubeCalls) autoscaler(ctx context.Context) (own kubeAutoscaler, err error) {
	all, err := kube.List[kubeAutoscaler](ctx, c.Client, c.autoscalers)
	for _, each := range all {
		if target := each.Spec.ScaleTargetRef; target.Kind == c.kind && target.Name == c.name {
			return each, nil
		}
	}
	return own, err
}

func (r replicas) Read(ctx context.Context) (reading api.Reading, err error) {
	c, err := r.connect(ctx)
	if err != nil {
		return reading, err
	}
	workload, err := kube.Get[kubeWorkload](ctx, c.Client, c.path)
	if err != nil {
		return reading, err
	}
	hpa, err := c.autoscaler(ctx)
	reading.Size = model.Size{Desired: workload.Spec.Replicas, Bounded: hpa.Metadata.Name != "",
		Min: hpa.Spec.MinReplicas, Max: hpa.Spec.MaxReplicas}
	reading.LowestMin, reading.Trouble = 1, workload.failure()
	// The status of an earlier generation may count pods that are being removed.
	if workload.Status.ObservedGeneration >= workload.Metadata.Generation {
		reading.Ready = workload.Status.ReadyReplicas
	} else {
		reading.Trouble = "its controller has not seen the latest change"
	}
	return reading, err
}

// failure is why its pods cannot be made, if its controller has said.
func (w kubeWorkload) failure() string {
	for _, condition := range w.Status.Conditions {
		if condition.Type == "ReplicaFailure" && condition.Status == "True" {
			return condition.Message
		}
	}
	return ""
}

func (r replicas) Resize(ctx context.Context, change api.Resize) error {
	return r.resize(ctx, change, false)
}

// Try has the API server check both patches, and store neither.
func (r replicas) Try(ctx context.Context) error {
	if _, err := r.Read(ctx); err != nil {
		return err
	}
	return r.resize(ctx, api.Resize{}, true)
}

func (r replicas) resize(ctx context.Context, change api.Resize, dryRun bool) error {
	c, err := r.connect(ctx)
	if err != nil {
		return err
	}
	// The bounds go first, or the autoscaler would pull the count back between them.
	if change.Rebounds() || dryRun {
		hpa, err := c.autoscaler(ctx)
		if err == nil && hpa.Metadata.Name != "" {
			var patch autoscalerPatch
			patch.Spec.Min, patch.Spec.Max = ifChanged(change.From.Min, change.To.Min), ifChanged(change.From.Max, change.To.Max)
			err = kube.Patch(ctx, c.Client, c.autoscalers+"/"+hpa.Metadata.Name, patch, dryRun)
		}
		if err != nil {
			return err
		}
	}
	scale, err := kube.Get[kubeScale](ctx, c.Client, c.path+"/scale")
	switch {
	case err != nil:
		return err
	case dryRun:
		scale.Metadata.ResourceVersion = ""
	case change.Sets(scale.Spec.Replicas):
		// With its version, the patch is refused if anything has scaled it since.
		scale.Spec.Replicas = change.To.Desired
	default:
		return nil
	}
	return kube.Patch(ctx, c.Client, c.path+"/scale", scale, dryRun)
}
