package api

import (
	"context"
	"time"

	"github.com/failoverd/failoverd/internal/config"
)

// Notice is one notification. Its JSON is a stored format, and a webhook's body.
type Notice struct {
	// ID is the same each time that the notice is sent.
	ID      string             `json:"id"`
	Cluster string             `json:"cluster"`
	Time    time.Time          `json:"time"`
	Topic   config.Topic       `json:"topic"`
	Service config.ServiceName `json:"service,omitempty"`
	Run     RunID              `json:"run,omitempty"`
	// Subject is set for something that lasts, and is the same when it is Resolved.
	Subject  string `json:"subject,omitempty"`
	Resolved bool   `json:"resolved,omitempty"`
	Message  string `json:"message"`
}

// TestChannel has the leader send a message at once, and says if it cannot.
func (c *Client) TestChannel(ctx context.Context, name config.ChannelName) error {
	_, err := Do[Empty](ctx, c, RouteTestChannel.With(string(name)), Empty{})
	return err
}
