// Package action carries out the steps that reach outside failoverd: a request
// or a hook. What users have written goes to them as data, and never into a
// command line or a header.
package action

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/provider/hook"
	"github.com/failoverd/failoverd/internal/provider/webhook"
	"github.com/failoverd/failoverd/runbooks"
	"github.com/failoverd/failoverd/runbooks/executor"
)

// RunInfo is what a step is told of its run. Its JSON is a request's default body.
type RunInfo struct {
	Service model.ServiceName `json:"service"`
	// Run is zero for a readiness check.
	Run    model.RunID     `json:"run"`
	Step   runbooks.StepID `json:"step"`
	Epoch  fencing.Epoch   `json:"epoch"`
	From   model.Placement `json:"from"`
	To     model.Placement `json:"to"`
	By     string          `json:"by,omitempty"`
	Reason string          `json:"reason,omitempty"`
}

// Command runs a step's hook.
func Command(ctx context.Context, hooksDir string, with runbooks.Parameters, info RunInfo) (string, error) {
	said, err := hook.Ask(ctx, hooksDir, with.Run, with.Args, []string{
		"FAILOVERD_SERVICE=" + string(info.Service),
		fmt.Sprint("FAILOVERD_RUN=", info.Run),
		"FAILOVERD_STEP=" + string(info.Step),
		fmt.Sprint("FAILOVERD_EPOCH=", info.Epoch),
		"FAILOVERD_FROM_REGION=" + string(info.From.Region),
		"FAILOVERD_FROM_NODE=" + string(info.From.Node),
		"FAILOVERD_REGION=" + string(info.To.Region),
		"FAILOVERD_NODE=" + string(info.To.Node),
		"FAILOVERD_BY=" + info.By,
		"FAILOVERD_REASON=" + info.Reason,
	})
	return cmp.Or(said, with.Run+" has run"), err
}

// urlOf is where a step's request goes in a run to a region.
func urlOf(with runbooks.Parameters, to model.RegionName) string {
	return cmp.Or(with.URL, with.URLs[string(to)])
}

// HTTP makes a step's request.
func HTTP(ctx context.Context, nodeDir string, with runbooks.Parameters, info RunInfo) (string, error) {
	token, err := webhook.Secret("the step's token", nodeDir, with.TokenFile, with.TokenEnv)
	if err != nil {
		return "", err
	}
	request := webhook.Request{Method: with.Method, URL: urlOf(with, info.To.Region),
		Body: []byte(with.Body), Token: token, Status: with.Status}
	if request.URL == "" {
		return "", executor.Permanent(fmt.Errorf("it has no URL for %s", info.To.Region))
	}
	if info.Run != 0 {
		request.Key = fmt.Sprintf("%s/%d/%d/%s", info.Service, info.Epoch, info.Run, info.Step)
	}
	if with.Body == "" && slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch}, with.Method) {
		if request.Body, err = json.Marshal(info); err != nil {
			return "", err
		}
	}
	return with.Method + " succeeded", webhook.Call(ctx, request)
}
