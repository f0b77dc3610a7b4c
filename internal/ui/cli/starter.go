package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/config/shape"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
)

func schemaCommand(a *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of the topology file, for editors",
		Long: `Print the JSON Schema of the topology file. An editor with yaml-language-server
finds it by this first line of the file:

  # yaml-language-server: $schema=` + config.SchemaFile,
		Example: "  drctl schema > " + config.SchemaFile,
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			schema, err := shape.JSONSchema()
			if err == nil {
				_, err = a.Stdout.Write(schema)
			}
			return err
		},
	}
}

// wantsStarter reports whether init was given nothing, and has no file to read.
func wantsStarter(cmd *cobra.Command) bool {
	flags := cmd.Flags()
	return !slices.ContainsFunc([]string{"file", "out", "certificate-lifetime", "backup-key"}, flags.Changed) && !exists(console.UsualFile)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func writeStarter(a *console.Console) error {
	schema, err := shape.JSONSchema()
	if err != nil {
		return err
	}
	if err := createFile(console.UsualFile, []byte(config.Starter), 0o644); err != nil {
		return fmt.Errorf("cannot write a starter: %w", err)
	}
	written := []string{console.UsualFile}
	fmt.Fprintf(a.Human(), "wrote %s, a topology to start from\n", console.UsualFile)
	switch err := createFile(config.SchemaFile, schema, 0o644); {
	case errors.Is(err, fs.ErrExist):
		fmt.Fprintf(a.Human(), "kept %s; to bring it up to date: drctl schema > %[1]s\n", config.SchemaFile)
	case err != nil:
		return fmt.Errorf("cannot write the schema: %w", err)
	default:
		written = append(written, config.SchemaFile)
		fmt.Fprintf(a.Human(), "wrote %s, with which an editor completes and checks it\n", config.SchemaFile)
	}
	fmt.Fprintf(a.Human(),
		"\nPut your cluster's name, regions and hosts in it. Then:\n  drctl validate -f %s\n  drctl init -f %[1]s --out nodes\n",
		console.UsualFile)
	return a.Emit(struct {
		Written []string `json:"written"`
	}{written})
}

// createFile never replaces a file, and leaves none if it fails.
func createFile(path string, content []byte, perm fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}
