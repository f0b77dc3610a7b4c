package metrics

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/failoverd/failoverd/internal/testkit/generated"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

const (
	rulesFile     = "../../../deploy/prometheus/failoverd.rules.yml"
	ruleTestsFile = "../../../deploy/prometheus/failoverd.rules.test.yml"
	dashboardFile = "../../../deploy/grafana/failoverd.json"
	manualFile    = "../../../docs/monitoring.md"
)

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must.Do(t, err)
	return content
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("promtool"); err != nil {
		pgtest.Missing(t, fmt.Errorf("make tools installs promtool: %w", err))
	}
	cmd := exec.CommandContext(t.Context(), "promtool", args...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, out)
	}
}

func parse(t *testing.T, page string) map[string]*dto.MetricFamily {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(page))
	must.Do(t, err)
	return families
}

func labelsOf(family *dto.MetricFamily) (names []string) {
	for _, label := range family.GetMetric()[0].GetLabel() {
		names = append(names, label.GetName())
	}
	return names
}

type rule struct {
	Alert, Expr, For    string
	Labels, Annotations map[string]string
}

func alerts(t *testing.T) (all []rule) {
	var file struct{ Groups []struct{ Rules []rule } }
	must.Do(t, yaml.Unmarshal(read(t, rulesFile), &file))
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	return slices.DeleteFunc(all, func(r rule) bool { return r.Alert == "" })
}

func panelQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must.Do(t, json.Unmarshal(read(t, dashboardFile), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	return queries
}

func TestMetricsFollowPrometheusConventions(t *testing.T) {
	promtool(t, scrape(t, serverScene(t, 1)), "check", "metrics")
	promtool(t, scrape(t, agentScene(t)), "check", "metrics")
	promtool(t, scrape(t, proxyScene(t)), "check", "metrics")
}

func TestRulesFireAndStayQuiet(t *testing.T) {
	promtool(t, "", "check", "config", filepath.Join(filepath.Dir(rulesFile), "prometheus.yml"))
	promtool(t, "", "test", "rules", ruleTestsFile)
	cases := string(read(t, ruleTestsFile))
	for _, r := range alerts(t) {
		if !strings.Contains(cases, fmt.Sprintf("alertname=%q",
			r.Alert)) || r.Labels["severity"] == "" || r.Annotations["summary"] == "" || r.Annotations["action"] == "" {
			t.Errorf("%s lacks a case in which it fires, a severity, a summary or an action", r.Alert)
		}
	}
}

func TestTheDashboardsQueriesParse(t *testing.T) {
	asRules := "groups:\n- name: panels\n  rules:\n"
	for i, query := range panelQueries(t) {
		asRules += fmt.Sprintf("  - {record: panel%d, expr: %q}\n", i, query)
	}
	file := filepath.Join(t.TempDir(), "panels.yml")
	must.Do(t, os.WriteFile(file, []byte(asRules), 0o600))
	promtool(t, "", "check", "rules", file)
}

func TestEveryMetricAndLabelThatIsNamedIsExported(t *testing.T) {
	exported := parse(t, scrape(t, serverScene(t, 1)))
	maps.Copy(exported, parse(t, scrape(t, agentScene(t))))
	maps.Copy(exported, parse(t, scrape(t, proxyScene(t))))
	// A recorded series has a colon before this word. A name may follow "by (labels) (" and come before {matchers}.
	use := regexp.MustCompile(`(?:by \(([\w, ]+)\) \()?(?:^|[^:\w]|\b)(:?failoverd_\w+)(?:\{([^}]*)\})?`)
	label := regexp.MustCompile(`(\w+)(?:,|$|=~?"[^"]*")`)
	for _, text := range append(panelQueries(t), string(read(t, rulesFile)), string(read(t, manualFile)), string(read(t, dashboardFile))) {
		for _, found := range use.FindAllStringSubmatch(strings.ReplaceAll(text, `\"`, `"`), -1) {
			name := strings.TrimSuffix(found[2], "_bucket")
			if strings.HasPrefix(name, ":") {
				continue
			} else if exported[name] == nil {
				t.Errorf("%s is not exported", name)
				continue
			}
			for _, used := range label.FindAllStringSubmatch(found[1]+","+found[3], -1) {
				if !slices.Contains(append(labelsOf(exported[name]), "job", "instance"), used[1]) {
					t.Errorf("%s has no label %s", name, used[1])
				}
			}
		}
	}
}

func TestGeneratedTablesOfMetricsAndAlertsAreCurrent(t *testing.T) {
	server, agent := parse(t, scrape(t, serverScene(t, 1))), parse(t, scrape(t, agentScene(t)))
	all, tables := maps.Clone(server), map[string]string{}
	proxy := parse(t, scrape(t, proxyScene(t)))
	maps.Copy(all, proxy)
	maps.Copy(all, agent)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		labels, table := slices.DeleteFunc(labelsOf(all[name]), func(l string) bool { return l == "cluster" }), "cluster"
		switch {
		case !strings.HasPrefix(name, namespace):
			continue
		case server[name] != nil && agent[name] != nil:
			table = "members"
		case agent[name] != nil:
			table = "agents"
		case proxy[name] != nil:
			table = "proxies"
		case slices.Contains(labels, "member"):
			table = "servers"
		}
		tables[table] += fmt.Sprintf("| `%s` | %s | %s |\n", name, strings.Join(labels, ", "), all[name].GetHelp())
	}
	for name, rows := range tables {
		generated.Part(t, manualFile, name, "| Metric | Labels | Meaning |\n|---|---|---|\n"+rows)
	}

	rows := "| Alert | Severity | After | Says |\n|---|---|---|---|\n"
	conditional, placeholder := regexp.MustCompile(`\{\{ with .*end \}\}`), regexp.MustCompile(`\{\{ \$labels\.(\w+) \}\}`)
	for _, r := range alerts(t) {
		summary := placeholder.ReplaceAllString(conditional.ReplaceAllString(r.Annotations["summary"], ""), "*$1*")
		rows += fmt.Sprintf("| `%s` | %s | %s | %s |\n", r.Alert, r.Labels["severity"], r.For, summary)
	}
	generated.Part(t, manualFile, "alerts", rows)
}
