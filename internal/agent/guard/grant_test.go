//go:build linux

package guard

import (
	"testing"

	"github.com/failoverd/failoverd/fencing"
)

func TestRulesOfArming(t *testing.T) {
	const now, forever = 100, fencing.Forever
	held := Grant{2, 5, 200}
	var refused Grant
	for name, test := range map[string]struct{ held, offered, want Grant }{
		"promotion":                       {standby, held, held},
		"promotion under the same terms":  {Grant{0, 5, forever}, held, held},
		"renewal":                         {held, Grant{2, 5, 300}, Grant{2, 5, 300}},
		"overtaken renewal":               {held, Grant{2, 5, 150}, held},
		"newer terms shorten":             {held, Grant{2, 6, 150}, Grant{2, 6, 150}},
		"newer terms drop the lease":      {held, Grant{2, 6, forever}, Grant{2, 6, forever}},
		"newer terms bring in a lease":    {Grant{2, 4, forever}, held, held},
		"older terms":                     {held, Grant{2, 4, 300}, refused},
		"higher epoch":                    {held, Grant{3, 6, 300}, refused},
		"lower epoch":                     {held, Grant{1, 5, 300}, refused},
		"back to a standby":               {held, Grant{0, 6, forever}, refused},
		"the held deadline has passed":    {Grant{2, 5, now}, held, refused},
		"the offered deadline has passed": {held, Grant{2, 6, now}, refused},
	} {
		got, err := test.held.Amend(test.offered, now)
		if (err != nil) != (test.want == refused) || (err == nil && got != test.want) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, test.want)
		}
	}
}
