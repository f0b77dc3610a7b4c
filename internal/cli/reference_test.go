package cli

import (
	"os"
	"regexp"
	"testing"

	"github.com/failoverd/failoverd/internal/cli/labcli"
	"github.com/failoverd/failoverd/internal/generated"
)

func TestGeneratedCommandReferenceIsCurrent(t *testing.T) {
	root := new(app).rootCommand()
	root.AddCommand(labcli.Command())
	ownLab := regexp.MustCompile(`"` + regexp.QuoteMeta(os.TempDir()) + `/?(failoverd-lab-of-)\d+"`)
	generated.Part(t, "../../docs/commands.md", "drctl", ownLab.ReplaceAllString(generated.Commands(root), `"$$TMPDIR/${1}UID"`))
}
