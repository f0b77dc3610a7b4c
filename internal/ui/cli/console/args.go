package console

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/yamltree"
)

// Need says whether an argument may be left out.
type Need bool

// The needs.
const (
	Required Need = true
	Optional Need = false
)

// ServiceArg accepts the name of one service. An empty name is refused, since
// an unset variable in a script would otherwise mean every service.
func ServiceArg(n Need) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) == 0 && n == Required:
			return errors.New("expected the name of a service")
		case len(args) > 1:
			return fmt.Errorf("expected one service, got %q", args)
		case len(args) == 1 && !model.IsName(args[0]):
			return fmt.Errorf("%.80q is not the name of a service", args[0])
		}
		return nil
	}
}

// ServiceOf is the service that the arguments name, if any.
func ServiceOf(args []string) model.ServiceName {
	if len(args) == 0 {
		return ""
	}
	return model.ServiceName(args[0])
}

// NameArg accepts the name of one thing of some kind.
func NameArg(kind string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 || !model.IsName(args[0]) {
			return fmt.Errorf("expected the name of one %s, got %.80q", kind, args)
		}
		return nil
	}
}

// NumberArg reads the number of one run or job into id.
func NumberArg[ID ~uint64](id *ID, what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) == 1 {
			if n, err := strconv.ParseUint(args[0], 10, 64); err == nil && n > 0 {
				*id = ID(n)
				return nil
			}
		}
		return fmt.Errorf("expected the number of one %s shows it, got %.80q", what, args)
	}
}

// RefuseEmptyFlags keeps a script's unset variable from choosing the default.
func RefuseEmptyFlags(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return UsageErrorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	return nil
}

// UsualFile is the topology file that is read if none is named.
const UsualFile = "failoverd.yaml"

// FileFlag adds --file.
func FileFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVarP(path, "file", "f", UsualFile, `the topology file, or "-" for standard input`)
}

// TopologyFile is a file that has been read and found good.
type TopologyFile struct {
	Name     string
	Data     []byte
	Topology model.Topology
}

// ReadTopology reads and checks a topology file, or with "-" standard input.
func (a *Console) ReadTopology(path string) (TopologyFile, error) {
	file, source := TopologyFile{Name: "stdin"}, a.Stdin
	var err error
	if path != "-" {
		if source, err = os.Open(path); errors.Is(err, fs.ErrNotExist) && path == UsualFile {
			return file, UsageErrorf("cannot read the topology: %v\n  name one with -f, or write a starter with: drctl init", err)
		} else if err != nil {
			return file, UsageErrorf("cannot read the topology: %v", err)
		}
		defer source.Close()
		file.Name = path
	}
	if file.Data, err = io.ReadAll(io.LimitReader(source, yamltree.MaxFileSize+1)); err != nil {
		return file, UsageErrorf("cannot read the topology: %v", err)
	}
	file.Topology, err = config.Parse(file.Name, file.Data)
	return file, err
}
