package backupcli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
)

// replaceInPlace is drctl restore --replace.
func replaceInPlace(
	a *console.Console, cmd *cobra.Command, args []string, f restoreFlags, request api.ReplaceRequest, detach bool,
) (err error) {
	target, err := f.target(time.Now())
	if err != nil {
		return err
	}
	request.ToTime, request.ToLSN, request.ToName = target.Time, target.LSN, target.Name
	client, err := a.Connect()
	if err != nil {
		return err
	}
	defer client.Close()
	plan, err := client.BackupPlan(cmd.Context(), console.ServiceOf(args))
	if err != nil {
		return err
	}
	var key seal.Key
	if plan.Spec.Backup.Traits().UsesKey {
		if key, err = readingKey(f.key, a.DirPath()); err != nil {
			return err
		}
	}
	action := fmt.Sprintf("drop from %s all that was committed after %s", args[0], model.Moment(target.Time, target.LSN, target.Name))
	if target.Time.IsZero() && target.LSN == 0 && target.Name == "" {
		action = fmt.Sprintf("replace %s with the latest moment of its backups, and drop all that they lack", args[0])
	}
	return a.StartRun(cmd.Context(), client, action, &request.RunRequest, detach, func(ctx context.Context) (summary.Run, error) {
		if key.CanRead() {
			request.Key = key.File()
		}
		return client.Replace(ctx, console.ServiceOf(args), request)
	})
}
