//go:build !linux

package network

import "errors"

func enter(string, func() error) error { return errors.New("network namespaces need Linux") }
