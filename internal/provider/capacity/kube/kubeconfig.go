package kube

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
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

	"github.com/failoverd/failoverd/internal/config"
)

// ServiceAccountDir is where a pod finds its credentials.
const ServiceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"

type kubeconfig struct {
	Current  string  `yaml:"current-context"`
	Contexts []entry `yaml:"contexts"`
	Clusters []entry `yaml:"clusters"`
	Users    []entry `yaml:"users"`
}

// entry is an item of any of a kubeconfig's lists.
type entry struct {
	Name    string `yaml:"name"`
	Context struct {
		Cluster   string `yaml:"cluster"`
		User      string `yaml:"user"`
		Namespace string `yaml:"namespace"`
	} `yaml:"context"`
	Cluster cluster `yaml:"cluster"`
	User    user    `yaml:"user"`
}

// cluster is also what a credential plugin is told, as JSON.
type cluster struct {
	Server     string `yaml:"server" json:"server"`
	CAFile     string `yaml:"certificate-authority" json:"-"`
	CAData     string `yaml:"certificate-authority-data" json:"certificate-authority-data,omitempty"`
	ServerName string `yaml:"tls-server-name" json:"tls-server-name,omitempty"`
	Insecure   bool   `yaml:"insecure-skip-tls-verify" json:"insecure-skip-tls-verify,omitempty"`
	Proxy      string `yaml:"proxy-url" json:"proxy-url,omitempty"`
}

type user struct {
	Token     string  `yaml:"token"`
	TokenFile string  `yaml:"tokenFile"`
	CertFile  string  `yaml:"client-certificate"`
	CertData  string  `yaml:"client-certificate-data"`
	KeyFile   string  `yaml:"client-key"`
	KeyData   string  `yaml:"client-key-data"`
	Exec      *plugin `yaml:"exec"`
	// These are refused, since passing over them would be to call as somebody else.
	Username string    `yaml:"username"`
	As       string    `yaml:"as"`
	Provider *struct{} `yaml:"auth-provider"`
}

// InCluster returns a client for the cluster that this process runs in, as the service account in dir.
func InCluster(dir string) (*Client, error) {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return nil, errors.New("this server is not in a Kubernetes pod, since KUBERNETES_SERVICE_HOST or _PORT is not set; give the capacity a kubeconfig")
	}
	namespace, err := os.ReadFile(filepath.Join(dir, "namespace"))
	if err != nil {
		return nil, fmt.Errorf("read the pod's service account: %w", err)
	}
	return connect(dir, cluster{Server: "https://" + net.JoinHostPort(host, port), CAFile: "ca.crt"}, user{TokenFile: "token"}, strings.TrimSpace(string(namespace)))
}

// FromFile returns a client for a context of a kubeconfig, by default its current one.
func FromFile(ctx context.Context, path, name string) (*Client, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	// The parsers' errors quote the file, secrets and all.
	text, err := config.BoundedYAML(path, data)
	if problems, ok := errors.AsType[config.Errors](err); ok {
		return nil, fmt.Errorf("%s:%d is not a valid kubeconfig; expected YAML within the limits of a topology file", path, problems[0].Line)
	}
	var file kubeconfig
	if err := yaml.Unmarshal([]byte(text), &file); err != nil {
		if mistake, ok := errors.AsType[yaml.Error](err); ok && mistake.GetToken() != nil {
			path += fmt.Sprintf(":%d", mistake.GetToken().Position.Line)
		}
		return nil, fmt.Errorf("%s is not a valid kubeconfig", path)
	}
	client, err := file.connect(ctx, filepath.Dir(path), cmp.Or(name, file.Current))
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig %s: %w", path, err)
	}
	return client, nil
}

func find(entries []entry, kind, name string) (entry, error) {
	if at := slices.IndexFunc(entries, func(e entry) bool { return e.Name == name }); at >= 0 {
		return entries[at], nil
	}
	return entry{}, fmt.Errorf("it has no %s %q", kind, name)
}

func (k kubeconfig) connect(ctx context.Context, dir, name string) (*Client, error) {
	if name == "" {
		return nil, errors.New("it has no current-context; give the capacity a context")
	}
	chosen, err := find(k.Contexts, "context", name)
	if err != nil {
		return nil, err
	}
	at, err := find(k.Clusters, "cluster", chosen.Context.Cluster)
	if err != nil {
		return nil, err
	}
	as, err := find(k.Users, "user", chosen.Context.User)
	if err != nil && chosen.Context.User != "" {
		return nil, err
	}
	who, forget := as.User, func() {}
	switch {
	case who.Username != "" || who.As != "" || who.Provider != nil:
		return nil, fmt.Errorf("the user %q has username, as or auth-provider, which failoverd does not support; use a token, a client certificate or exec", as.Name)
	case who.Exec != nil:
		if who, forget, err = who.Exec.credentials(ctx, dir, at.Cluster); err != nil {
			return nil, err
		}
	}
	client, err := connect(dir, at.Cluster, who, chosen.Context.Namespace)
	if err == nil {
		client.refused = forget
	}
	return client, err
}

func connect(dir string, at cluster, who user, namespace string) (*Client, error) {
	server, err := url.Parse(at.Server)
	if err != nil || server.Scheme != "https" || server.Host == "" || server.User != nil {
		return nil, errors.New("the cluster's server is not an https:// URL with no password")
	}
	authorities, caErr := content(dir, at.CAFile, at.CAData)
	certificate, certErr := content(dir, who.CertFile, who.CertData)
	key, keyErr := content(dir, who.KeyFile, who.KeyData)
	token, tokenErr := content(dir, who.TokenFile, "")
	if err := cmp.Or(caErr, certErr, keyErr, tokenErr); err != nil {
		return nil, err
	}
	settings := &tls.Config{ServerName: at.ServerName, InsecureSkipVerify: at.Insecure}
	if authorities != nil {
		if settings.RootCAs = x509.NewCertPool(); !settings.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, errors.New("the cluster's certificate authority holds no PEM certificate")
		}
	}
	if certificate != nil || key != nil {
		pair, err := tls.X509KeyPair(certificate, key)
		if err != nil {
			return nil, fmt.Errorf("the user's client certificate: %w", err)
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: settings, DisableKeepAlives: true}
	if at.Proxy != "" {
		proxy, err := url.Parse(at.Proxy)
		if err != nil {
			return nil, errors.New("the cluster's proxy-url is not a URL")
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	return &Client{
		Namespace: cmp.Or(namespace, "default"), server: strings.TrimSuffix(at.Server, "/"),
		token: strings.TrimSpace(cmp.Or(string(token), who.Token)), transport: transport,
	}, nil
}

// content reads what is given in base64, or else in a file whose path starts from dir.
func content(dir, file, data string) ([]byte, error) {
	switch {
	case data != "":
		decoded, err := base64.StdEncoding.DecodeString(data)
		if err != nil {
			return nil, fmt.Errorf("a key that ends in -data is not base64: %w", err)
		}
		return decoded, nil
	case file == "":
		return nil, nil
	case filepath.IsAbs(file):
		return os.ReadFile(file)
	}
	return os.ReadFile(filepath.Join(dir, file))
}
