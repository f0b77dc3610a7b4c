package capacity

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	fake "github.com/failoverd/failoverd/internal/testkit/capacitytest"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// startDelay is how long an instance takes to be ready.
const startDelay = 100 * time.Millisecond

func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_PROFILE": "",
	} {
		_ = os.Setenv(name, value)
	}
	m.Run()
}

// provider is the far end of a native driver, as its owner sees it.
type provider interface {
	Size() model.Size
	Ready() int
	Autoscale(count int)
	Limit(most int)
}

// rig is a workload and its provider.
type rig struct {
	provider
	*fake.Faults
	driver   model.CapacityDriver
	workload model.Workload
	access   model.AWS
	nodeDir  string
}

// rigs set a workload up at a size.
var rigs = map[string]func(*testing.T, model.Size) rig{
	"asg":         awsRig(model.DriverASG, model.Workload{Group: fake.Name}, (*fake.Fleet).ASG),
	"ecs":         awsRig(model.DriverECS, model.Workload{Cluster: fake.Cluster, Service: fake.Name}, (*fake.Fleet).ECS),
	"deployment":  fakeKubeRig("Deployment"),
	"statefulset": fakeKubeRig("StatefulSet"),
}

func awsRig(driver model.CapacityDriver, workload model.Workload, serve func(*fake.Fleet) http.Handler) func(*testing.T, model.Size) rig {
	return func(t *testing.T, size model.Size) rig {
		fleet := fake.NewFleet(size, startDelay)
		server := httptest.NewServer(serve(fleet))
		t.Cleanup(server.Close)
		return rig{fleet, &fleet.Faults, driver, workload, model.AWS{Region: "sa-east-1", Endpoint: server.URL}, ""}
	}
}

func fakeKubeRig(kind string) func(*testing.T, model.Size) rig {
	return func(t *testing.T, size model.Size) rig {
		fleet := fake.NewFleet(size, startDelay)
		return kubeRig(t, fleet, &fleet.Faults, fleet.Kubernetes(kind), kind, "token")
	}
}

func kubeRig(t *testing.T, p provider, faults *fake.Faults, handler http.Handler, kind, token string) rig {
	server, dir := httptest.NewTLSServer(handler), t.TempDir()
	t.Cleanup(server.Close)
	must.Do(t, os.WriteFile(filepath.Join(dir, "kubeconfig"), fake.Kubeconfig(server.URL, server.Certificate().Raw, token), 0o600))
	workload := model.Workload{Kubeconfig: "kubeconfig", Deployment: fake.Name}
	if kind == "StatefulSet" {
		workload.Deployment, workload.StatefulSet = "", fake.Name
	}
	return rig{p, faults, model.DriverKubernetes, workload, model.AWS{}, dir}
}

func (r rig) open() Driver { return Open(r.workload, r.access, r.nodeDir) }

// raiser waits for all of its count, and saves sizes to nowhere.
func (r rig) raiser() Raiser {
	return Raiser{
		Spec: model.Capacity{Driver: r.driver, Workloads: map[model.RegionName]model.Workload{request.Region: r.workload},
			Ready: 100, Timeout: model.Duration(time.Minute)},
		Workload: r.open(), Save: func(context.Context, model.Size) error { return nil },
	}
}

func (r rig) wantSize(t *testing.T, want model.Size) {
	t.Helper()
	if got := r.Size(); got != want {
		t.Errorf("the size is %s, want %s", got, want)
	}
}

func (r rig) set(t *testing.T, choose func(api.Reading) model.Size) {
	t.Helper()
	_, _, err := Set(t.Context(), r.open(), nil, choose)
	must.Do(t, err)
}

func bounded(desired, least, most int) model.Size {
	return model.Size{Desired: desired, Bounded: true, Min: least, Max: most}
}
