// Package monitor says how a service is doing: its state and the reason for it,
// its outages, alerts and warnings. It is pure, and nothing moves for what it says.
package monitor
