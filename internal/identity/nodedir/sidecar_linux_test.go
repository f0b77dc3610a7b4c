package nodedir

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

type container struct {
	Args          []string
	RestartPolicy string `yaml:"restartPolicy"`
	Ports         []struct {
		Number uint16 `yaml:"containerPort"`
	}
}

// This follows the example as Kubernetes would, with two temporary directories for its volumes.
func TestTheKubernetesExampleGivesItsSidecarADirectoryThatOpens(t *testing.T) {
	file := string(must.Get(os.ReadFile("../../../deploy/kubernetes/proxy-sidecar.yaml")))
	var containers []container
	must.Do(t, must.Get(yaml.PathString("$.spec.template.spec.initContainers")).Read(strings.NewReader(file), &containers))
	if len(containers) != 2 || containers[0].RestartPolicy != "" || containers[1].RestartPolicy != "Always" {
		t.Fatalf("the init containers are %+v", containers)
	}
	copier, sidecar := containers[0], containers[1]

	proxies := strings.ReplaceAll(regexp.MustCompile(`(?m)^#   proxies:\n(#    .*\n)+`).FindString(file), "#   ", "")
	topology := must.Get(config.Parse("example", append(must.Get(os.ReadFile("../../../examples/one-database.yaml")), proxies...)))
	secret, volume := filepath.Join(initialised(t, topology), "web"), t.TempDir()
	must.Do(t, os.Chmod(filepath.Join(secret, keyFile), 0o644))
	mounts := strings.NewReplacer("/secret", secret, "/node", volume)
	if said, err := exec.CommandContext(t.Context(), copier.Args[0], copier.Args[1], mounts.Replace(copier.Args[2])).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}

	dir := must.Get(Open(mounts.Replace(sidecar.Args[len(sidecar.Args)-1])))
	if dir.Proxy == nil || !dir.Health.Host().IsWildcard() || dir.Health.Port() != sidecar.Ports[0].Number {
		t.Errorf("the probes cannot reach %+v", dir)
	}
}
