package readiness

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
)

func anyOf(patterns string) *regexp.Regexp {
	return regexp.MustCompile("^(" + strings.Join(strings.Fields(patterns), "|") + ")$")
}

var (
	// localSettings name a node's own places, follow from its role, or have a check of their own.
	localSettings = anyOf(`data_directory data_directory_mode config_file hba_file ident_file external_pid_file log_directory log_filename
		port listen_addresses cluster_name unix_socket_directories ssl_.*_file ssl_crl_dir ssl_passphrase_command application_name
		primary_conninfo primary_slot_name synchronous_standby_names synchronized_standby_slots sync_replication_slots hot_standby_feedback
		in_hot_standby transaction_(read_only|isolation|deferrable) recovery_.* restore_command archive_cleanup_command promote_trigger_file
		max_standby_.*_delay server_version.* shared_memory_size.* num_os_semaphores huge_pages_status`)

	// behaviourSettings change what a statement means, whether it succeeds, or who can connect. The rest change how fast it is.
	behaviourSettings = anyOf(`(statement|lock|transaction|idle_session|idle_in_transaction_session)_timeout temp_file_limit
		search_path row_security default_table_access_method default_tablespace default_transaction_.* session_replication_role
		event_triggers bytea_output xmlbinary xmloption DateStyle IntervalStyle TimeZone timezone_abbreviations extra_float_digits
		client_encoding lc_(monetary|numeric|time) default_text_search_config gin_fuzzy_search_limit createrole_self_grant
		restrict_nonsystem_relation_kind array_nulls backslash_quote standard_conforming_strings transform_null_equals
		quote_all_identifiers lo_compat_privileges
		exit_on_error (shared|session|local)_preload_libraries wal_level track_commit_timestamp ssl ssl_(min|max)_protocol_version
		krb_caseins_users db_user_namespace`)
)

func (s subject) checkSettings() summary.Finding {
	if primary, _, known := s.pair(); known && s.target.Cold && primary.Tablespaces {
		return failure("apply strategy: pilot-light", "the database has tablespaces, which a failover cannot restore")
	}
	fix := "set them in database.parameters, and not on one node; for those that need it: drctl restart " + string(s.Name)
	return s.compare(fix, "a new session gets the same settings on every node", func(p, standby side, found *differences) {
		if pending := s.Reports[standby.name].Pending; len(pending) > 0 {
			found.add(false, "on %s, these wait for a restart: %s", standby.name, state.List(pending))
		}
		for _, name := range differing(p.Settings, standby.Settings) {
			// The agent turns it on when commits begin to wait.
			if owned := name == "synchronous_commit" && s.Spec.Durability().Waits(); !owned && !localSettings.MatchString(name) {
				found.add(behaviourSettings.MatchString(name), "%s is %q on %s and %q on %s",
					name, p.Settings[name], p.name, standby.Settings[name], standby.name)
			}
		}
		if len(p.Digests) == 0 || len(standby.Digests) == 0 {
			return
		}
		for _, name := range slices.Sorted(maps.Keys(p.Digests)) {
			if p.Digests[name] != standby.Digests[name] && !localSettings.MatchString(name) {
				// Only an application's or an extension's own setting has a dot.
				found.add(strings.Contains(name, "."), "%s is not on %s what it is on %s", name, standby.name, p.name)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(standby.Digests)) {
			if _, has := p.Digests[name]; !has {
				found.add(false, "%s is set only on %s", name, standby.name)
			}
		}
	})
}

func (s subject) checkHBA() summary.Finding {
	const fix = "put the rules in database.hba, or give every node the same pg_hba.conf and pg_ident.conf"
	return s.compare(fix, "every node admits the same clients", func(p, standby side, found *differences) {
		if len(p.Digests) == 0 || len(standby.Digests) == 0 {
			return // An agent that has yet to be upgraded does not list its rules.
		}
		ours, theirs := clientRules(p), clientRules(standby)
		before := len(found.breaking) + len(found.other)
		// Rules that come after all of the primary's are reached only by clients that it turns away.
		extends := len(theirs) >= len(ours) && slices.Equal(ours, theirs[:len(ours)])
		for _, rule := range ours {
			if slices.Contains(theirs, rule) {
				continue
			} else if slices.Contains(standby.HBA, rule.text) {
				found.add(true, "the hba rule %q has other options on %s than on %s", rule.text, standby.name, p.name)
			} else {
				found.add(true, "%s lacks the hba rule %q of %s", standby.name, rule.text, p.name)
			}
		}
		for _, rule := range theirs {
			if !slices.Contains(p.HBA, rule.text) {
				found.add(!extends, "%s has the hba rule %q, which %s lacks", standby.name, rule.text, p.name)
			}
		}
		if !extends && before == len(found.breaking)+len(found.other) {
			found.add(true, "the hba rules are in another order on %s than on %s", standby.name, p.name)
		}
		for _, mapping := range onlyIn(p.Ident, standby.Ident) {
			found.add(true, "%s lacks the ident mapping %q of %s", standby.name, mapping, p.name)
		}
		for _, mapping := range onlyIn(standby.Ident, p.Ident) {
			found.add(false, "%s has the ident mapping %q, which %s lacks", standby.name, mapping, p.name)
		}
	})
}

type hbaRule struct{ text, options string }

// clientRules leaves out those for physical replication, in which nodes name each other, and repeats, which no client reaches.
func clientRules(node side) (rules []hbaRule) {
	for i, text := range node.HBA[:min(len(node.HBA), len(node.HBADigests))] {
		_, rest, _ := strings.Cut(text, " ")
		if rule := (hbaRule{text, node.HBADigests[i]}); !strings.HasPrefix(rest, "replication ") && !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	return rules
}
