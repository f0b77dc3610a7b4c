package console

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/yamltree"
)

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
