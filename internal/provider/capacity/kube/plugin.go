package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// renewBefore is how long before its expiry a plugin's credential is replaced.
const renewBefore = time.Minute

// plugin is a program that prints credentials, as "aws eks get-token" does.
type plugin struct {
	APIVersion string   `yaml:"apiVersion"`
	Command    string   `yaml:"command"`
	Args       []string `yaml:"args"`
	Env        []struct {
		Name  string `yaml:"name"`
		Value string `yaml:"value"`
	} `yaml:"env"`
	ClusterInfo bool `yaml:"provideClusterInfo"`
}

// execCredential is both what a plugin is told and what it prints.
type execCredential struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		Interactive bool     `json:"interactive"`
		Cluster     *cluster `json:"cluster,omitempty"`
	} `json:"spec"`
	Status issued `json:"status,omitzero"`
}

type issued struct {
	Token       string    `json:"token"`
	Certificate string    `json:"clientCertificateData"`
	Key         string    `json:"clientKeyData"`
	Expires     time.Time `json:"expirationTimestamp"`
}

// remembered spares each call the run of a plugin, which can take a second.
var remembered sync.Map

// credentials returns what the plugin has issued, and a way to have it asked again.
func (p plugin) credentials(ctx context.Context, dir string, at cluster) (who user, forget func(), err error) {
	key := fmt.Sprintf("%q %#v %#v", dir, p, at)
	known, _ := remembered.Load(key)
	got, ok := known.(issued)
	if !ok || (!got.Expires.IsZero() && time.Until(got.Expires) < renewBefore) {
		if got, err = p.run(ctx, dir, at); err != nil {
			return user{}, nil, fmt.Errorf("the credential plugin %s: %w", p.Command, err)
		}
		remembered.Store(key, got)
	}
	encode := base64.StdEncoding.EncodeToString
	return user{Token: got.Token, CertData: encode([]byte(got.Certificate)), KeyData: encode([]byte(got.Key))}, func() { remembered.Delete(key) }, nil
}

func (p plugin) run(ctx context.Context, dir string, at cluster) (issued, error) {
	request := execCredential{APIVersion: p.APIVersion, Kind: "ExecCredential"}
	if p.ClusterInfo {
		authorities, err := content(dir, at.CAFile, at.CAData)
		if err != nil {
			return issued{}, err
		}
		at.CAData, request.Spec.Cluster = base64.StdEncoding.EncodeToString(authorities), &at
	}
	info, err := json.Marshal(request)
	if err != nil {
		return issued{}, err
	}
	program := p.Command
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		if program, err = filepath.Abs(filepath.Join(dir, program)); err != nil {
			return issued{}, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, p.Args...)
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
		return issued{}, err
	}
	// What it printed is secret, so no error repeats it.
	var reply execCredential
	if json.Unmarshal(output, &reply) != nil || reply.Kind != request.Kind || reply.APIVersion != p.APIVersion || reply.Status.Token+reply.Status.Certificate == "" {
		return issued{}, fmt.Errorf("it printed no ExecCredential of %s with a token or a certificate", p.APIVersion)
	}
	return reply.Status, nil
}
