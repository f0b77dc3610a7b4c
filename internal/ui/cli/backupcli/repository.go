package backupcli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/provider/repositories"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/render"
)

// fromFlags name a repository that is read with no cluster.
func fromFlags(cmd *cobra.Command, f *restoreFlags) {
	flags := cmd.Flags()
	flags.StringVar(&f.from, "from", "", "ask no cluster, and read the repository at this `place`: a directory or s3://bucket/prefix")
	flags.StringVar(&f.endpoint, "endpoint", "", "the `URL` of the S3 service for --from, if it is not AWS")
	flags.StringVar(&f.s3Region, "s3-region", "", "the `region` of the bucket for --from (default: from the AWS settings)")
}

// repositoryFlags are those, for a command that has no others to check beside them.
func repositoryFlags(cmd *cobra.Command, f *restoreFlags) {
	fromFlags(cmd, f)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		return cmp.Or(console.RefuseEmptyFlags(cmd, "from"), f.checkSource())
	}
}

func (f restoreFlags) openRepository(service model.ServiceName, key seal.Key) (*repositories.Set, model.RepositoryName, error) {
	spec, err := f.loneRepository(service)
	return repositories.Open(spec, "", key), model.RepositoryName(f.from), err
}

// TopologyCommand is drctl topology, which can also read the copy that is kept with the backups.
func TopologyCommand(a *console.Console) *cobra.Command {
	var f restoreFlags
	cmd := &cobra.Command{
		Use:   "topology [--from REPOSITORY --key FILE]",
		Short: "Print the cluster's topology file, or the one kept with the backups",
		Long: `Print the topology file that was last applied, with its comments. The cluster
keeps a copy in each repository, encrypted like the backups, which --from reads.`,
		Example: `  drctl topology
  drctl topology --from /srv/backups --key backup.key > failoverd.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.from != "" {
				return keptTopology(a, cmd.Context(), f)
			} else if cmd.Flags().Changed("key") {
				return console.UsageErrorf("--key goes with --from")
			}
			return a.Online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
				file, err := client.Topology(cmd.Context())
				if err != nil {
					return err
				}
				return printTopology(a, file, time.Time{})
			})(cmd, args)
		},
	}
	repositoryFlags(cmd, &f)
	cmd.Flags().StringVar(&f.key, "key", "", "the `file` of the backup key (default: backup.key in your credentials' directory)")
	return cmd
}

func keptTopology(a *console.Console, ctx context.Context, f restoreFlags) error {
	key, err := readingKey(f.key, a.DirPath())
	if err != nil {
		return err
	}
	store, name, err := f.openRepository("", key)
	if err != nil {
		return err
	}
	kept, err := store.Topology(ctx, name)
	if errors.Is(err, backup.ErrNotFound) {
		return cmp.Or(store.CheckEngine(ctx, name),
			fmt.Errorf("%s holds no topology; use your own copy of failoverd.yaml, or write one with the same services", f.from))
	} else if err != nil {
		return err
	}
	if kept.Skipped != nil {
		fmt.Fprintln(a.Stderr, render.Clean(fmt.Sprintf("warning: this is the topology of %s, since a newer one cannot be read: %v",
			render.Time(kept.Written), kept.Skipped)))
	}
	return printTopology(a, kept.Value, kept.Written)
}

func printTopology(a *console.Console, file api.TopologyFile, kept time.Time) error {
	if _, err := a.Human().Write(file.File); err != nil {
		return err
	}
	return a.Emit(struct {
		Version uint64    `json:"version"`
		Kept    time.Time `json:"kept,omitzero"`
		Text    string    `json:"text"`
	}{file.Version, kept, string(file.File)})
}

// serviceListing is what drctl backup list says of one service.
type serviceListing struct {
	Service      model.ServiceName `json:"service"`
	Repositories []api.Listing     `json:"repositories"`
}

// listRepository is drctl backup list --from. With no service it lists them all.
func listRepository(a *console.Console, ctx context.Context, f restoreFlags, only model.ServiceName) error {
	store, name, err := f.openRepository(only, seal.Key{})
	services := []model.ServiceName{only}
	if err == nil && only == "" {
		services, err = store.Services(ctx, name)
	}
	if err != nil {
		return err
	}
	var all []serviceListing
	var unread error
	for _, service := range services {
		listings, err := f.listDatabases(ctx, service)
		if err != nil {
			return err
		}
		for i, l := range listings {
			if i+len(all) > 0 {
				fmt.Fprintln(a.Human())
			}
			if fmt.Fprintf(a.Human(), "service %s, database %s", service, render.Clean(string(l.SystemID))); i > 0 {
				fmt.Fprint(a.Human(), ", an earlier one, which drctl restore takes with --system-id")
			}
			fmt.Fprintln(a.Human())
			if render.Listing(a.Human(), l); l.Error != "" {
				unread = console.ErrReported
			}
		}
		if len(listings) > 0 {
			all = append(all, serviceListing{service, listings})
		}
	}
	switch {
	case len(all) == 0:
		return cmp.Or(store.CheckEngine(ctx, name), fmt.Errorf("%s holds no backup of %s; "+
			"expected a repository with a folder for each service at its top", f.from, cmp.Or(only, "any service")))
	case only != "":
		return cmp.Or(a.Emit(all[0]), unread)
	}
	return cmp.Or(a.Emit(map[string][]serviceListing{"services": all}), unread)
}

// listDatabases has one listing for each database that a service has had, the newest first.
func (f restoreFlags) listDatabases(ctx context.Context, service model.ServiceName) (listings []api.Listing, err error) {
	store, name, err := f.openRepository(service, seal.Key{})
	if err != nil {
		return nil, err
	}
	systems, err := store.Systems(ctx, name)
	if err != nil {
		return nil, err
	}
	for _, id := range systems {
		l := api.Listing{Repository: name}
		source, err := store.Source(ctx, id, name)
		if err == nil {
			l.Catalog, err = source.Catalog(ctx, nil)
		}
		if err != nil {
			l.Error = err.Error()
		}
		l.SystemID, l.Backups, l.Windows, l.Gaps = id, console.OrEmpty(l.Backups), console.OrEmpty(l.Windows), console.OrEmpty(l.Gaps)
		listings = append(listings, l)
	}
	return listings, nil
}
