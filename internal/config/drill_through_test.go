package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
)

func TestADrillGoesOnlyThroughAProxyOfItsPrimary(t *testing.T) {
	const drill = `drills:
  d: {service: orders, kind: switchover, through: {address: "127.0.0.1:6432", user: drill, password_env: DRILL}}
`
	valid := strings.NewReplacer("[::]:6433", "127.0.0.1:6433", "/d}}}", `/d},
      db2: {region: b, address: "127.0.0.1:7402", postgres: "127.0.0.1:5433", data_dir: /e}}}`).Replace(withProxies) + drill
	want := model.Through{Address: "127.0.0.1:6432", User: "drill", PasswordEnv: "DRILL"}
	if got := mustParse(t, valid).Drills["d"].Through; got == nil || *got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for _, test := range []struct{ old, new, want string }{
		{`      - {address: "0.0.0.0:6432", service: orders}` + "\n", "", "no proxy leads to the primary of orders"},
		{`"127.0.0.1:6432"`, `"127.0.0.1:6433"`, "expected the address of a listener that leads to the primary of orders"},
		{`"127.0.0.1:6432"`, `"0.0.0.0:6432"`, "not a wildcard"},
		{"user: drill", "user: failoverd_probe", "a proxy admits none of failoverd's"},
		{", password_env: DRILL", "", `has neither "password_file" nor "password_env"`},
		{"kind: switchover", "kind: rehearsal", "a rehearsal does not use it"},
	} {
		_, err := Parse("f.yaml", []byte(strings.Replace(valid, test.old, test.new, 1)))
		if !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("with %q: got %v, want %q", test.new, err, test.want)
		}
	}
}
