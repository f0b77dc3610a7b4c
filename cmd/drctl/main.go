// Command drctl sets up, watches and fails over a failoverd cluster.
package main

import (
	"os"

	"github.com/failoverd/failoverd/internal/ui/cli"
	"github.com/failoverd/failoverd/internal/ui/cli/labcli"
)

func main() { os.Exit(cli.Main(os.Args[1:], labcli.Command())) }
