package dashboard

import (
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
)

func TestCommandHasTheCredentialsIfTheyWillDo(t *testing.T) {
	for _, c := range []struct {
		role model.Role
		line string
		want pasted
	}{
		{model.RoleViewer, "drctl status orders", pasted{Line: `/opt/drctl status orders --dir '/home/ana'\''s $keys'`}},
		{model.RoleViewer, "drctl run approve 7", pasted{"/opt/drctl run approve 7", "an operator"}},
		{model.RoleOperator, "drctl resume", pasted{Line: `/opt/drctl resume --dir '/home/ana'\''s $keys'`}},
		{model.RoleOperator, "drctl remove-kept orders", pasted{"/opt/drctl remove-kept orders", "the admin"}},
	} {
		if got := (Shell{"/opt/drctl", "/home/ana's $keys", c.role}).paste(c.line); got != c.want {
			t.Errorf("got %+v, want %+v", got, c.want)
		}
	}
}
