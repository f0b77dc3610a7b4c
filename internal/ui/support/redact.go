package support

import (
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/platform/fields"
	"github.com/failoverd/failoverd/internal/platform/logs"
)

const removed = "[removed]"

var (
	// plainKeys hold names, paths and words of failoverd's own.
	plainKeys = strings.Fields(`algorithm answer backup bin_dir bucket by ca_file channels check class cluster config_file
		credentials_file cron data_dir database deployment directory application global_cluster group headroom id instance_class
		kept kind kubeconfig lsn method name namespace needs node password_env password_file path phase prefix profile proxy
		region role rule run runbook scratch_dir secret_env secret_file service stanza statefulset status time_zone to
		token_env token_file user failing_checks pending cert_file key_file host`)
	// proseKeys hold sentences of failoverd's own, which may go on to quote something.
	proseKeys = strings.Fields(`basis broken command detail details error fix message reason risk trouble troubles unfit warning warnings`)
	urlKeys   = strings.Fields(`endpoint http toxiproxy url urls`)
)

// redact keeps only the strings that are known to be safe, so a field that is added later is left out until it is listed here.
func redact[T any](value T) T {
	fields.Rewrite(&value, func(text fields.Text) string {
		switch {
		case text.Typed:
			return text.Value
		case text.Key == "parameters":
			return parameter(text.Entry, text.Value)
		case text.Key == "message" && strings.Contains(text.Path, ".with."):
			return removed
		case text.Key == "detail" && strings.Contains(text.Path, ".checks["):
			return logs.OnlyCauses(text.Value)
		case slices.Contains(plainKeys, text.Key):
			return text.Value
		case slices.Contains(proseKeys, text.Key):
			return logs.OwnWords(text.Value)
		case slices.Contains(urlKeys, text.Key):
			return origin(text.Value)
		}
		return removed
	})
	return value
}

// withoutOutput is for runs, in which the whole detail of a user's own step is what a hook printed.
func withoutOutput(runs []summary.Run) []summary.Run {
	for _, run := range runs {
		for i, step := range run.Steps {
			if step.Detail != "" && (run.RunbookVersion > 0 || run.Drill != nil) {
				run.Steps[i].Detail = logs.OnlyCauses(step.Detail)
			}
		}
	}
	return runs
}

var plainSetting = regexp.MustCompile(`^(?i:-?[\d.]{1,12} ?(?:[kmgt]?b|us|ms|s|min|h|d)?|` +
	`on|off|true|false|always|replica|logical|local|remote_apply|remote_write)$`)

// parameter keeps the numbers and switches among PostgreSQL's own settings. A name with a dot is an extension's or a user's.
func parameter(name, value string) string {
	if strings.Contains(name, ".") || !plainSetting.MatchString(value) {
		return removed
	}
	return value
}

// origin keeps a URL's host only if it is an IP address, since some services put the secret in the name.
func origin(text string) string {
	u, err := url.Parse(text)
	if err != nil {
		return removed
	} else if _, err := netip.ParseAddr(u.Hostname()); err != nil {
		return u.Scheme + "://" + removed
	}
	return u.Scheme + "://" + u.Host + "/" + removed
}
