package agent

import "context"

func (n *node) keepCredentials(context.Context) {}
