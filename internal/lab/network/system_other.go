//go:build !linux

package network

import (
	"errors"
	"os"
)

var errNotLinux = errors.New("network namespaces need Linux")

func enter(string, func() error) error    { return errNotLinux }
func openTunnel(string) (*os.File, error) { return nil, errNotLinux }
