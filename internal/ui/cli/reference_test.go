package cli

import (
	"os"
	"regexp"
	"testing"

	"github.com/failoverd/failoverd/internal/testkit/generated"
	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/cli/labcli"
)

func TestGeneratedCommandReferenceIsCurrent(t *testing.T) {
	root := rootCommand(new(console.Console))
	root.AddCommand(labcli.Command())
	ownLab := regexp.MustCompile(`"` + regexp.QuoteMeta(os.TempDir()) + `/?(failoverd-lab-of-)\d+"`)
	generated.Part(t, "../../../docs/commands.md", "drctl", ownLab.ReplaceAllString(generated.Commands(root), `"$$TMPDIR/${1}UID"`))
}
