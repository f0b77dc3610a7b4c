// Package dirstore keeps a repository in a directory.
package dirstore

import "github.com/failoverd/failoverd/backup"

func New(path string) backup.Store { return nil }
