package model

import "time"

// Notice is one notification. Its JSON is a stored format, and a webhook's body.
type Notice struct {
	// ID is the same each time that the notice is sent.
	ID      string      `json:"id"`
	Cluster string      `json:"cluster"`
	Time    time.Time   `json:"time"`
	Topic   Topic       `json:"topic"`
	Service ServiceName `json:"service,omitempty"`
	Run     RunID       `json:"run,omitempty"`
	// Subject is set for something that lasts, and is the same when it is Resolved.
	Subject  string `json:"subject,omitempty"`
	Resolved bool   `json:"resolved,omitempty"`
	Message  string `json:"message"`
}
