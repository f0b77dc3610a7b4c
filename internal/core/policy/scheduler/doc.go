// Package scheduler decides which backup or restore test is due, and on which node it runs. It is pure.
package scheduler
