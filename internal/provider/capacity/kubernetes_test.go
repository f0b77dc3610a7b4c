package capacity

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/provider/capacity/kube"
	fake "github.com/failoverd/failoverd/internal/testkit/capacitytest"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

const (
	realCore        = "/api/v1/namespaces/" + fake.Cluster
	realApps        = "/apis/apps/v1/namespaces/" + fake.Cluster
	realAutoscalers = "/apis/autoscaling/v2/namespaces/" + fake.Cluster + "/horizontalpodautoscalers"
	realRBAC        = "/apis/rbac.authorization.k8s.io/v1/namespaces/" + fake.Cluster
)

// realWorkload plays the controllers of a workload in a real API server. Its pods are those of a fleet.
type realWorkload struct {
	t      *testing.T
	server apiServer
	path   string
	pods   *fake.Fleet
	mu     *sync.Mutex
}

func (w realWorkload) Ready() int     { return w.pods.Ready() }
func (w realWorkload) Limit(most int) { w.pods.Limit(most) }

func (w realWorkload) Size() model.Size {
	workload, err := fetch[kubeWorkload](w.server, w.path)
	must.Do(w.t, err)
	hpa, err := fetch[kubeAutoscaler](w.server, realAutoscalers+"/"+fake.Name)
	return model.Size{Desired: workload.Spec.Replicas, Bounded: err == nil, Min: hpa.Spec.MinReplicas, Max: hpa.Spec.MaxReplicas}
}

func (w realWorkload) Autoscale(count int) {
	if size := w.Size(); size.Bounded {
		count = min(max(count, size.Min), size.Max)
	}
	w.server.do(w.t, http.MethodPatch, w.path+"/scale", `{"spec":{"replicas":%d}}`, count)
}

// reconcile brings the status up to date.
func (w realWorkload) reconcile() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	workload, err := fetch[kubeWorkload](w.server, w.path)
	if err != nil {
		return err
	}
	desired, conditions := workload.Spec.Replicas, "null"
	w.pods.Autoscale(desired)
	if w.pods.Stuck() {
		conditions = fmt.Sprintf(`[{"type":"ReplicaFailure","status":"True","message":%q}]`, fake.NoRoom)
	}
	_, err = w.server.call(http.MethodPatch, w.path+"/status",
		fmt.Sprintf(`{"status":{"observedGeneration":%d,"replicas":%d,"readyReplicas":%d,"conditions":%s}}`,
			workload.Metadata.Generation, desired, w.pods.Ready(), conditions))
	return err
}

func (s apiServer) rig(kind string) func(*testing.T, model.Size) rig {
	return func(t *testing.T, size model.Size) rig {
		collection := realApps + "/" + strings.ToLower(kind) + "s"
		w := realWorkload{t, s, collection + "/" + fake.Name, fake.NewFleet(model.Size{Desired: size.Desired}, startDelay), new(sync.Mutex)}
		s.do(t, http.MethodPost, collection, `{metadata: {name: web}, spec: {replicas: %d, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}},
  spec: {containers: [{name: web, image: web, resources: {requests: {cpu: 250m}}}]}}}}`, size.Desired)
		t.Cleanup(func() { s.do(t, http.MethodDelete, w.path, "") })
		if size.Bounded {
			s.autoscale(t, fake.Name, kind, size)
			t.Cleanup(func() { s.do(t, http.MethodDelete, realAutoscalers+"/"+fake.Name, "") })
		}
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: s.address})
		proxy.Transport = s.transport
		return kubeRig(t, w, &w.pods.Faults, w.pods.Before(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
			if r.URL.Path == w.path {
				if err := w.reconcile(); err != nil {
					t.Error(err)
				}
			}
			proxy.ServeHTTP(reply, r)
		})), kind, ownToken)
	}
}

func (s apiServer) autoscale(t *testing.T, name, kind string, size model.Size) {
	s.do(t, http.MethodPost, realAutoscalers,
		`{metadata: {name: %s}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: %s, name: %[1]s}, minReplicas: %[3]d, maxReplicas: %d}}`,
		name, kind, size.Min, size.Max)
}

func TestRealKubernetes(t *testing.T) {
	s := startAPIServer(t)
	manual, err := os.ReadFile("../../../docs/capacity.md")
	must.Do(t, err)
	s.do(t, http.MethodPost, "/api/v1/namespaces", "metadata: {name: %s}", fake.Cluster)
	s.do(t, http.MethodPost, realRBAC+"/roles", "%s", regexp.MustCompile("apiVersion: rbac[^`]+").Find(manual))
	s.do(t, http.MethodPost, realRBAC+"/rolebindings",
		"{metadata: {name: failoverd}, roleRef: {kind: Role, name: failoverd}, subjects: [{kind: User, name: failoverd}]}")
	// These fill the first page.
	for i := range 201 {
		s.autoscale(t, fmt.Sprint("other-", i), "Deployment", idle)
	}
	for _, kind := range []string{"Deployment", "StatefulSet"} {
		t.Run(kind, func(t *testing.T) {
			conformAsScaler(t, native(s.rig(kind)))
			conform(t, s.rig(kind))
		})
	}
	t.Run("a quota bounds the headroom", func(t *testing.T) {
		r := s.rig("Deployment")(t, idle)
		s.do(t, http.MethodPost, realCore+"/resourcequotas", "{metadata: {name: team}, spec: {hard: {requests.cpu: 2}}}")
		s.do(t, http.MethodPatch, realCore+"/resourcequotas/team/status",
			`{"status":{"hard":{"requests.cpu":"2"},"used":{"requests.cpu":"500m"}}}`)
		if room, err := r.open().Headroom(t.Context()); err != nil ||
			room != (summary.Headroom{Most: 8, Limit: "the quota team limits requests.cpu"}) {
			t.Errorf("got %+v, %v", room, err)
		}
	})
	t.Run("a pod's service account is let in", func(t *testing.T) {
		host, port, _ := net.SplitHostPort(s.address)
		t.Setenv("KUBERNETES_SERVICE_HOST", host)
		t.Setenv("KUBERNETES_SERVICE_PORT", port)
		s.do(t, http.MethodPost, realCore+"/serviceaccounts", "metadata: {name: failoverd}")
		s.do(t, http.MethodPost, realRBAC+"/rolebindings",
			"{metadata: {name: pod}, roleRef: {kind: Role, name: failoverd}, subjects: [{kind: ServiceAccount, name: failoverd, namespace: shop}]}")
		issued, err := s.call(http.MethodPost, realCore+"/serviceaccounts/failoverd/token", "spec: {}")
		must.Do(t, err)
		dir := t.TempDir()
		must.Do(t, os.WriteFile(filepath.Join(dir, "token"), regexp.MustCompile(`eyJ[\w.-]+`).Find(issued), 0o600))
		must.Do(t, os.WriteFile(filepath.Join(dir, "namespace"), []byte(fake.Cluster), 0o600))
		must.Do(t, os.Symlink(filepath.Join(s.dir, "certs", "apiserver.crt"), filepath.Join(dir, "ca.crt")))
		client, err := kube.InCluster(dir)
		must.Do(t, err)
		eventually(t, func() error {
			all, err := kube.List[kubeAutoscaler](t.Context(), client, realAutoscalers)
			if err == nil && (len(all) != 201 || client.Namespace != fake.Cluster) {
				t.Errorf("got %d in %s", len(all), client.Namespace)
			}
			return err
		})
	})
}
