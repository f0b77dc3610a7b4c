package capacity

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/failoverd/failoverd/internal/hook"
)

// maxQuoted is how many characters of a hook's output go into an error, which
// is stored with the run.
const maxQuoted = 200

func runCommand(ctx context.Context, hooksDir, name string, request Request) error {
	service, region, count := string(request.Service), string(request.Region), strconv.Itoa(request.Count)
	output, err := hook.Run(ctx, hooksDir, name, []string{service, region, count}, []string{
		"FAILOVERD_SERVICE=" + service,
		"FAILOVERD_REGION=" + region,
		"FAILOVERD_COUNT=" + count,
		"FAILOVERD_EPOCH=" + strconv.FormatUint(uint64(request.Epoch), 10),
		"FAILOVERD_RUN=" + strconv.FormatUint(request.Run, 10),
		"FAILOVERD_STEP=" + request.Step,
	})
	output = strings.TrimSpace(output)
	if err == nil || output == "" {
		return err
	}
	lastLine := output[strings.LastIndexByte(output, '\n')+1:]
	return fmt.Errorf("%w: %.*q", err, maxQuoted, lastLine)
}
