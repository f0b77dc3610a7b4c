package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
)

// replace is drctl restore --replace.
func (a *app) replace(cmd *cobra.Command, args []string, f restoreFlags, request api.ReplaceRequest, detach bool) (err error) {
	if f.toTime == "" {
		return usageErrorf("--replace needs --to-time, as in: drctl restore %s --replace --to-time \"15m ago\"", args[0])
	}
	if request.ToTime, err = parseMoment(f.toTime, time.Now()); err != nil {
		return err
	}
	client, err := a.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	plan, err := client.BackupPlan(cmd.Context(), serviceOf(args))
	if err != nil {
		return err
	}
	var key backup.Key
	if plan.Spec.Backup.Engine == config.EngineBuiltin {
		if key, err = readingKey(f.key, cmp.Or(a.dir, os.Getenv("DRCTL_DIR"))); err != nil {
			return err
		}
	}
	action := fmt.Sprintf("drop from %s all that was committed after %s", args[0], preciseTime(request.ToTime))
	return a.startRun(cmd.Context(), client, action, &request.RunRequest, detach, func(ctx context.Context) (api.Run, error) {
		if key.CanRead() && !request.DryRun {
			request.Key = key.File()
		}
		return client.Replace(ctx, serviceOf(args), request)
	})
}
