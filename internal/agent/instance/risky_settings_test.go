package instance

import (
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/engine/postgres"
)

func TestRiskySettingIsNamedOnlyWhereItWins(t *testing.T) {
	for name, values := range map[string]struct{ risky, safe string }{
		"fsync":                          {"of", "true"},
		"full_page_writes":               {"0", "on"},
		"db_user_namespace":              {"on", "off"},
		"dynamic_library_path":           {"/opt/lib", "/opt/lib:$libdir"},
		"superuser_reserved_connections": {"99", "10"},
		"wal_receiver_timeout":           {"10", "10 s"},
		"wal_retrieve_retry_interval":    {"2min", "5000"},
		"transaction_timeout":            {"1ms", "0"},
		"idle_replication_slot_timeout":  {"60", "1d"},
		"reserved_connections":           {"95", "10"},
	} {
		risky, safe := map[string]string{name: values.risky}, map[string]string{name: values.safe}
		if said := riskySettings(postgres.Layers{Main: safe, Auto: risky}); len(said) != 1 || !strings.Contains(said[0], name) {
			t.Errorf("%s = %s gives %q", name, values.risky, said)
		}
		if said := riskySettings(postgres.Layers{Main: risky, Auto: safe}); len(said) != 0 {
			t.Errorf("%s = %s gives %q", name, values.safe, said)
		}
	}
}
