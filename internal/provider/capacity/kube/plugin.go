package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	auth "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/rest"

	"github.com/failoverd/failoverd/internal/platform/cache"
)

// renewBefore is how long before its expiry a plugin's credential is replaced.
const renewBefore = time.Minute

// remembered spares each call the run of a plugin, which can take a second.
var remembered cache.Map[string, *auth.ExecCredentialStatus]

// logIn returns settings with the credentials that their plugin, such as "aws eks get-token", has
// issued, and a way to have it asked again. client-go would run the plugin with no deadline.
func logIn(ctx context.Context, settings *rest.Config) (_ *rest.Config, forget func(), err error) {
	plugin := settings.ExecProvider
	key := fmt.Sprintf("%q %q %q %q", settings.Host, plugin.Command, plugin.Args, plugin.Env)
	issued, known := remembered.Get(key)
	if !known {
		if issued, err = runPlugin(ctx, settings); err != nil {
			return nil, nil, fmt.Errorf("the credential plugin %s: %w", plugin.Command, err)
		}
		var renewAt time.Time
		if !issued.ExpirationTimestamp.IsZero() {
			renewAt = issued.ExpirationTimestamp.Add(-renewBefore)
		}
		remembered.Put(key, issued, renewAt)
	}
	settings = rest.AnonymousClientConfig(settings)
	settings.BearerToken = issued.Token
	settings.CertData, settings.KeyData = []byte(issued.ClientCertificateData), []byte(issued.ClientKeyData)
	return settings, func() { remembered.Delete(key) }, nil
}

// runPlugin speaks both v1 and v1beta1, which have the same fields.
func runPlugin(ctx context.Context, settings *rest.Config) (*auth.ExecCredentialStatus, error) {
	p := settings.ExecProvider
	var request auth.ExecCredential
	request.APIVersion, request.Kind = p.APIVersion, "ExecCredential"
	if p.ProvideClusterInfo {
		cluster, err := rest.ConfigToExecCluster(settings)
		if err != nil {
			return nil, err
		}
		request.Spec.Cluster = new(auth.Cluster)
		if err := auth.Convert_clientauthentication_Cluster_To_v1_Cluster(cluster, request.Spec.Cluster, nil); err != nil {
			return nil, err
		}
	}
	info, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, p.Command, p.Args...)
	cmd.Env = append(os.Environ(), "KUBERNETES_EXEC_INFO="+string(info))
	for _, variable := range p.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	var complaints bytes.Buffer
	cmd.Stderr, cmd.WaitDelay = &complaints, time.Second
	output, err := cmd.Output()
	if err = cmp.Or(ctx.Err(), err); err != nil {
		if said := strings.TrimSpace(complaints.String()); said != "" {
			err = fmt.Errorf("%w: %.200q", err, said[strings.LastIndexByte(said, '\n')+1:])
		}
		return nil, err
	}
	// What it printed is secret, so no error repeats it.
	var reply auth.ExecCredential
	if json.Unmarshal(output, &reply) != nil || reply.TypeMeta != request.TypeMeta || !usable(reply.Status) {
		return nil, fmt.Errorf("it printed no ExecCredential of %s with a token, or a certificate and its key", p.APIVersion)
	}
	return reply.Status, nil
}

func usable(s *auth.ExecCredentialStatus) bool {
	return s != nil && s.Token+s.ClientCertificateData != "" && (s.ClientCertificateData == "") == (s.ClientKeyData == "")
}
