package capacity

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/provider/hook"
)

func runHook(ctx context.Context, nodeDir, name string, request Request) (string, error) {
	service, region, count := string(request.Service), string(request.Region), strconv.Itoa(request.Count)
	return hook.Ask(ctx, filepath.Join(nodeDir, "hooks"), name, []string{service, region, count}, []string{
		"FAILOVERD_SERVICE=" + service,
		"FAILOVERD_REGION=" + region,
		"FAILOVERD_COUNT=" + count,
		"FAILOVERD_EPOCH=" + strconv.FormatUint(uint64(request.Epoch), 10),
		"FAILOVERD_RUN=" + strconv.FormatUint(request.Run, 10),
		"FAILOVERD_STEP=" + request.Step,
	})
}

// Headroom asks spec's hook for the most that a region could run.
func Headroom(ctx context.Context, spec model.Capacity, nodeDir string, request Request) (int, error) {
	said, err := runHook(ctx, nodeDir, spec.Headroom, request)
	if err != nil {
		return 0, err
	}
	most, err := strconv.Atoi(said)
	if err != nil {
		return 0, fmt.Errorf("the hook %s printed %q; expected a whole number", spec.Headroom, said)
	}
	return most, nil
}
