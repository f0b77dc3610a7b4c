package capacity

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/provider/webhook"
)

func callWebhook(ctx context.Context, spec model.Capacity, nodeDir string, request Request) error {
	token, err := webhook.Secret("the webhook's token", nodeDir, spec.TokenFile, spec.TokenEnv)
	if err != nil {
		return err
	}
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return webhook.Call(ctx, webhook.Request{
		URL: spec.URL, Body: body, Token: token,
		Key: fmt.Sprintf("%s/%d/%d/%s/%s/%d", request.Service, request.Epoch, request.Run, request.Step, request.Region, request.Count),
	})
}
