package api

import (
	"context"

	"github.com/failoverd/failoverd/internal/core/model"
)

// TestChannel has the leader send a message at once, and says if it cannot.
func (c *Client) TestChannel(ctx context.Context, name model.ChannelName) error {
	_, err := Do[Empty](ctx, c, RouteTestChannel.With(string(name)), Empty{})
	return err
}
