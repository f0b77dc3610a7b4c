//go:build e2e

package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

// inert has the settings that cannot matter to failoverd, by the reason.
var inert = map[string]string{
	"it only reports how the server was built or made": `block_size data_checksums data_directory_mode debug_assertions
		huge_pages_status in_hot_standby integer_datetimes lc_collate lc_ctype max_function_args max_identifier_length max_index_keys
		num_os_semaphores segment_size server_encoding server_version server_version_num shared_memory_size
		shared_memory_size_in_huge_pages ssl_library wal_block_size wal_segment_size`,
	"ALTER SYSTEM refuses it": `allow_alter_system config_file data_directory transaction_deferrable transaction_isolation
		transaction_read_only`,
	"it chooses among plans that give the same rows": `constraint_exclusion cpu_index_tuple_cost cpu_operator_cost cpu_tuple_cost
		cursor_tuple_fraction default_statistics_target effective_cache_size enable_async_append enable_bitmapscan
		enable_distinct_reordering enable_gathermerge enable_group_by_reordering enable_hashagg enable_hashjoin enable_incremental_sort
		enable_indexonlyscan enable_material enable_memoize enable_mergejoin enable_parallel_append enable_parallel_hash
		enable_partition_pruning enable_partitionwise_aggregate enable_partitionwise_join enable_presorted_aggregate
		enable_self_join_elimination from_collapse_limit geqo geqo_effort geqo_generations geqo_pool_size geqo_seed geqo_selection_bias
		geqo_threshold join_collapse_limit random_page_cost recursive_worktable_factor seq_page_cost synchronize_seqscans
		max_parallel_maintenance_workers max_parallel_workers`,
	"it applies only with jit, which our sessions turn off": `jit_debugging_support jit_dump_bitcode jit_expressions
		jit_inline_above_cost jit_optimize_above_cost jit_profiling_support jit_provider jit_tuple_deforming`,
	"it paces vacuum": `autovacuum_analyze_scale_factor autovacuum_analyze_threshold autovacuum_freeze_max_age autovacuum_max_workers
		autovacuum_multixact_freeze_max_age autovacuum_vacuum_cost_delay autovacuum_vacuum_cost_limit
		autovacuum_vacuum_insert_scale_factor autovacuum_vacuum_insert_threshold autovacuum_vacuum_max_threshold
		autovacuum_vacuum_scale_factor autovacuum_vacuum_threshold autovacuum_work_mem autovacuum_worker_slots vacuum_buffer_usage_limit
		vacuum_cost_delay vacuum_cost_limit vacuum_cost_page_dirty vacuum_cost_page_hit vacuum_cost_page_miss vacuum_failsafe_age
		vacuum_freeze_min_age vacuum_freeze_table_age vacuum_max_eager_freeze_failure_rate vacuum_multixact_failsafe_age
		vacuum_multixact_freeze_min_age vacuum_multixact_freeze_table_age vacuum_truncate`,
	"it sizes a cache or paces I/O, and changes only speed": `backend_flush_after bgwriter_delay bgwriter_flush_after
		bgwriter_lru_maxpages bgwriter_lru_multiplier checkpoint_flush_after commit_timestamp_buffers debug_discard_caches debug_io_direct
		effective_io_concurrency file_copy_method file_extend_method huge_page_size io_combine_limit io_max_combine_limit
		io_max_concurrency io_workers maintenance_io_concurrency min_dynamic_shared_memory multixact_member_buffers
		multixact_offset_buffers notify_buffers serializable_buffers subtransaction_buffers transaction_buffers wal_writer_flush_after`,
	"it adds lines or figures that failoverd does not read": `backtrace_functions checkpoint_warning compute_query_id
		debug_pretty_print debug_print_parse debug_print_plan debug_print_rewritten escape_string_warning log_autovacuum_min_duration
		log_connections log_disconnections log_duration log_executor_stats log_hostname log_lock_failures log_lock_waits
		log_min_duration_sample log_min_duration_statement log_parameter_max_length log_parameter_max_length_on_error log_parser_stats
		log_planner_stats log_recovery_conflict_waits log_replication_commands log_statement_sample_rate log_statement_stats
		log_temp_files log_transaction_sample_rate md5_password_warnings trace_connection_negotiation trace_notify trace_recovery_messages
		trace_sort track_cost_delay_timing track_functions track_io_timing track_wal_io_timing send_abort_for_crash send_abort_for_kill`,
	"it shapes a log of the owner's": `event_source log_file_mode log_rotation_age log_rotation_size log_truncate_on_rotation
		syslog_facility syslog_ident syslog_sequence_numbers syslog_split_messages`,
	"it is for a way to log in that our roles do not use": `bonjour bonjour_name gss_accept_delegation krb_caseins_users
		krb_server_keyfile oauth_validator_libraries`,
	"it is for a feature that our statements do not use": `default_text_search_config default_toast_compression extension_destdir
		gin_fuzzy_search_limit gin_pending_list_limit icu_validation_level lc_monetary lc_numeric lc_time lo_compat_privileges
		max_notify_queue_pages max_pred_locks_per_page max_pred_locks_per_relation xmlbinary xmloption wal_summary_keep_time
		debug_logical_replication_streaming max_parallel_apply_workers_per_subscription max_sync_workers_per_subscription
		output_plugin_libraries`,
}

// settingContexts returns every row of pg_settings, with when it can be set.
func settingContexts(t *testing.T) map[string]string {
	server := pgtest.Start(t)
	defer server.Stop()
	return pgtest.Value[map[string]string](server, "select json_object_agg(lower(name), context) from pg_settings")
}

// It sets the environment, so it runs before the parallel tests.
func TestSweepKnowsEverySetting(t *testing.T) {
	for _, programs := range []string{pgtest.BinDir(t), pgtest.Programs18(t)} {
		t.Setenv(pgbin.BinDirVariable, programs)
		requireSorted(t, settingContexts(t))
	}
}

func requireSorted(t *testing.T, contexts map[string]string) {
	t.Helper()
	harmless := strings.Fields(strings.Join(slices.Collect(maps.Values(inert)), " "))
	for _, name := range slices.Sorted(maps.Keys(contexts)) {
		swept := slices.ContainsFunc(batches, func(b batch) bool { _, has := b.values[name]; return has })
		if swept == slices.Contains(harmless, name) {
			t.Errorf("the setting %s needs either an awkward value in batches, or a reason in inert", name)
		}
	}
}
