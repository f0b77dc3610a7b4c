// Package webhook fences by an HTTP request.
package webhook

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/provider/webhook"
)

// New returns a fencer that posts the order as JSON, with a bearer token unless that
// is empty. Only the status 200 confirms: 202 says that the work is yet to be done.
func New(url string, token func() (string, error)) fencing.Fencer { return fencer{url, token} }

type fencer struct {
	url   string
	token func() (string, error)
}

func (f fencer) Check(ctx context.Context) error {
	if _, err := f.token(); err != nil {
		return err
	}
	return webhook.Reach(ctx, f.url)
}

func (f fencer) Fence(ctx context.Context, order fencing.Order) (string, error) {
	token, err := f.token()
	if err != nil {
		return "", err
	}
	body, err := json.Marshal(order)
	if err != nil {
		return "", err
	}
	if err := order.Announce(ctx, "undo what the webhook did to "+cmp.Or(string(order.Node), order.Region)); err != nil {
		return "", err
	}
	// It has no idempotency key, since an answer from a cache would say nothing of the present.
	if err := webhook.Call(ctx, webhook.Request{URL: f.url, Body: body, Token: token, Status: http.StatusOK}); err != nil {
		return "", err
	}
	return fmt.Sprintf("the webhook confirms that %s is fenced", cmp.Or(string(order.Node), order.Region)), nil
}
