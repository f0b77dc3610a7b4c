package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	kubeconfig "k8s.io/client-go/tools/clientcmd/api"
	kubeconfigv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"github.com/failoverd/failoverd/internal/platform/yamltree"
)

// ServiceAccountDir is where a pod finds its credentials.
const ServiceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"

// InCluster returns a client for the cluster that this process runs in, as the service account in dir.
// Unlike [rest.InClusterConfig], it fails if it cannot read the cluster's certificate authority.
func InCluster(dir string) (*Client, error) {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return nil, errors.New("this server is not in a Kubernetes pod, since KUBERNETES_SERVICE_HOST or _PORT is not set; " +
			"give the capacity a kubeconfig")
	}
	namespace, err := os.ReadFile(filepath.Join(dir, "namespace"))
	if err != nil {
		return nil, fmt.Errorf("read the pod's service account: %w", err)
	}
	return connect(&rest.Config{
		Host: "https://" + net.JoinHostPort(host, port), BearerTokenFile: filepath.Join(dir, "token"),
		TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(dir, "ca.crt")},
	}, strings.TrimSpace(string(namespace)))
}

// FromFile returns a client for a context of a kubeconfig, by default its current one.
func FromFile(ctx context.Context, path, name string) (*Client, error) {
	file, err := load(path)
	if err != nil {
		return nil, err
	}
	client, err := fromContext(ctx, file, path, cmp.Or(name, file.CurrentContext))
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig %s: %w", path, err)
	}
	return client, nil
}

// load keeps back the parsers' errors, which quote the file, secrets and all.
func load(path string) (*kubeconfig.Config, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	report := new(yamltree.Report)
	text, _ := yamltree.Read(report, data)
	if problems, ok := errors.AsType[yamltree.Errors](report.Err()); ok {
		return nil, fmt.Errorf("%s:%d is not a valid kubeconfig; expected YAML within the limits of a topology file",
			path, problems[0].Line)
	}
	if file, err := clientcmd.Load([]byte(text)); err == nil {
		return file, nil
	}
	// clientcmd does not know the line of a mistake.
	err = yaml.UnmarshalWithOptions([]byte(text), new(kubeconfigv1.Config),
		yaml.CustomUnmarshaler(func(*[]byte, []byte) error { return nil }))
	if mistake, ok := errors.AsType[yaml.Error](err); ok && mistake.GetToken() != nil {
		path += fmt.Sprintf(":%d", mistake.GetToken().Position.Line)
	}
	return nil, fmt.Errorf("%s is not a valid kubeconfig", path)
}

// choose refuses what clientcmd would pass over or act on, where that would be to call as somebody else.
func choose(file *kubeconfig.Config, name string) (*kubeconfig.Cluster, *kubeconfig.AuthInfo, error) {
	chosen := file.Contexts[name]
	if name == "" {
		return nil, nil, errors.New("it has no current-context; give the capacity a context")
	} else if chosen == nil {
		return nil, nil, fmt.Errorf("it has no context %q", name)
	}
	cluster, user := file.Clusters[chosen.Cluster], cmp.Or(file.AuthInfos[chosen.AuthInfo], kubeconfig.NewAuthInfo())
	switch {
	case cluster == nil:
		return nil, nil, fmt.Errorf("it has no cluster %q", chosen.Cluster)
	case chosen.AuthInfo != "" && file.AuthInfos[chosen.AuthInfo] == nil:
		return nil, nil, fmt.Errorf("it has no user %q", chosen.AuthInfo)
	case user.Username != "" || user.Impersonate != "" || user.AuthProvider != nil:
		return nil, nil, fmt.Errorf("the user %q has username, as or auth-provider, which failoverd does not support; "+
			"use a token, a client certificate or exec", chosen.AuthInfo)
	case (user.ClientCertificate+string(user.ClientCertificateData) == "") != (user.ClientKey+string(user.ClientKeyData) == ""):
		return nil, nil, errors.New("the user's client certificate and its key must be given together")
	}
	// These come before clientcmd's own checks, which would quote a password.
	if server, err := url.Parse(cluster.Server); err != nil || server.Scheme != "https" || server.Host == "" || server.User != nil {
		return nil, nil, errors.New("the cluster's server is not an https:// URL with no password")
	}
	if proxy, err := url.Parse(cmp.Or(cluster.ProxyURL, "http:")); err != nil || !slices.Contains(proxySchemes, proxy.Scheme) {
		return nil, nil, errors.New("the cluster's proxy-url is not an http, https or socks5 URL")
	}
	return cluster, user, nil
}

var proxySchemes = []string{"http", "https", "socks5"}

func fromContext(ctx context.Context, file *kubeconfig.Config, path, name string) (*Client, error) {
	cluster, user, err := choose(file, name)
	if err != nil {
		return nil, err
	}
	cluster.LocationOfOrigin, user.LocationOfOrigin = path, path
	if err := clientcmd.ResolveLocalPaths(file); err != nil {
		return nil, err
	}
	if user.Exec != nil {
		user.Exec.InteractiveMode = kubeconfig.NeverExecInteractiveMode
	}
	settings, err := clientcmd.NewNonInteractiveClientConfig(*file, name, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	var forget func()
	if settings.ExecProvider != nil {
		if settings, forget, err = logIn(ctx, settings); err != nil {
			return nil, err
		}
	}
	client, err := connect(settings, file.Contexts[name].Namespace)
	if err == nil {
		client.refused = forget
	}
	return client, err
}

func connect(settings *rest.Config, namespace string) (*Client, error) {
	token := []byte(settings.BearerToken)
	err := rest.LoadTLSFiles(settings)
	if err == nil && settings.BearerTokenFile != "" {
		token, err = os.ReadFile(settings.BearerTokenFile)
	}
	if err != nil {
		return nil, err
	}
	if settings.CAFile != "" && len(settings.CAData) == 0 {
		// client-go would trust the system's authorities in its place.
		return nil, errors.New("the cluster's certificate authority holds no PEM certificate")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if settings.Proxy != nil {
		transport.Proxy = settings.Proxy
	}
	if transport.TLSClientConfig, err = rest.TLSConfigFor(settings); err != nil {
		return nil, fmt.Errorf("the cluster's certificate authority or the user's client certificate: %w", err)
	}
	return &Client{
		Namespace: cmp.Or(namespace, "default"), server: strings.TrimSuffix(settings.Host, "/"),
		token: strings.TrimSpace(string(token)), transport: transport,
	}, nil
}
