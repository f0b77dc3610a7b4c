//go:build e2e

package e2e

// batch is awkward values that are tried at once. A version tries those that it knows.
type batch struct {
	name   string
	values map[string]string
}

// absent is a path, and the name of a library, that does not exist.
const absent = "/nonexistent/failoverd-sweep"

var batches = []batch{
	{name: "impatient sessions", values: map[string]string{
		"statement_timeout": "1", "lock_timeout": "1", "idle_session_timeout": "1", "idle_in_transaction_session_timeout": "1",
		"transaction_timeout": "1", "deadlock_timeout": "1", "client_connection_check_interval": "1", "exit_on_error": "on",
		"tcp_keepalives_idle": "1", "tcp_keepalives_interval": "1", "tcp_keepalives_count": "1", "tcp_user_timeout": "1",
		"default_transaction_isolation": "serializable", "default_transaction_deferrable": "on",
		"work_mem": "64kB", "maintenance_work_mem": "1MB", "temp_file_limit": "0", "temp_buffers": "100", "hash_mem_multiplier": "1",
		"logical_decoding_work_mem": "64kB", "max_stack_depth": "100kB",
		"session_preload_libraries": absent, "local_preload_libraries": absent,
	}},
	{name: "foreign sessions", values: map[string]string{
		"datestyle": "German, DMY", "intervalstyle": "sql_standard", "timezone": "Pacific/Chatham", "timezone_abbreviations": "India",
		"client_encoding": "SJIS", "extra_float_digits": "-15", "bytea_output": "escape", "client_min_messages": "debug5",
		"lc_messages": "POSIX", "search_path": "nowhere", "application_name": "somebody else", "row_security": "off",
		"array_nulls": "off", "backslash_quote": "off", "standard_conforming_strings": "off", "quote_all_identifiers": "on",
		"transform_null_equals": "on", "check_function_bodies": "off", "session_replication_role": "replica", "event_triggers": "off",
		"restrict_nonsystem_relation_kind": "view, foreign-table", "createrole_self_grant": "set, inherit",
		"password_encryption": "md5", "scram_iterations": "1", "allow_system_table_mods": "on", "allow_in_place_tablespaces": "on",
		"default_tablespace": "pg_global", "temp_tablespaces": "pg_default", "default_table_access_method": "sweep",
		"stats_fetch_consistency": "snapshot", "track_activities": "off", "track_counts": "off", "update_process_title": "off",
	}},
	{name: "odd plans", values: map[string]string{
		"jit": "on", "jit_above_cost": "0", "plan_cache_mode": "force_generic_plan",
		"force_parallel_mode": "on", "debug_parallel_query": "on",
		"parallel_setup_cost": "0", "parallel_tuple_cost": "0", "min_parallel_table_scan_size": "0", "min_parallel_index_scan_size": "0",
		"max_parallel_workers_per_gather": "8", "parallel_leader_participation": "off",
		"enable_seqscan": "off", "enable_indexscan": "off", "enable_tidscan": "off", "enable_nestloop": "off", "enable_sort": "off",
		"default_transaction_isolation": "repeatable read", "synchronous_commit": "remote_apply",
		"commit_delay": "10000", "commit_siblings": "0",
		"wal_compression": "pglz", "wal_consistency_checking": "heap", "wal_init_zero": "off",
		"wal_recycle": "off", "wal_skip_threshold": "0",
		"log_min_messages": "panic", "log_min_error_statement": "panic", "log_error_verbosity": "verbose", "log_statement": "all",
		"ignore_checksum_failure": "on", "zero_damaged_pages": "on",
	}},
	{name: "sessions that differ", values: map[string]string{
		"default_transaction_read_only": "on", "synchronous_commit": "off", "wal_sender_timeout": "1", "dynamic_library_path": absent,
		"extension_control_path": absent,
	}},
	{name: "a lean server", values: map[string]string{
		"shared_buffers": "1MB", "wal_buffers": "32kB", "wal_decode_buffer_size": "64kB", "max_files_per_process": "64",
		"max_worker_processes": "0", "max_logical_replication_workers": "0", "max_active_replication_origins": "0",
		"max_locks_per_transaction": "10", "max_pred_locks_per_transaction": "10", "track_activity_query_size": "100",
		"max_wal_size": "32MB", "min_wal_size": "32MB", "checkpoint_timeout": "30s", "checkpoint_completion_target": "1",
		"autovacuum": "off", "shared_memory_type": "sysv", "io_method": "sync", "recovery_prefetch": "off", "wal_sync_method": "open_sync",
		"authentication_timeout": "1s", "unix_socket_permissions": "0700", "ssl_max_protocol_version": "TLSv1.2", "wal_level": "logical",
		"logging_collector": "on", "log_destination": "jsonlog", "log_directory": "old logs", "log_filename": "%a", "log_line_prefix": "",
		"log_startup_progress_interval": "0", "log_checkpoints": "off", "log_timezone": "Asia/Kathmandu",
	}},
	{name: "a generous server", values: map[string]string{
		"max_connections": "300", "max_worker_processes": "40", "max_wal_senders": "40", "max_replication_slots": "40",
		"max_prepared_transactions": "200", "max_locks_per_transaction": "256", "track_commit_timestamp": "on",
		"shared_preload_libraries": "pg_stat_statements,pg_prewarm,auth_delay,passwordcheck", "dynamic_shared_memory_type": "sysv",
		"checkpoint_timeout": "1d", "wal_writer_delay": "10s", "autovacuum_naptime": "1s", "old_snapshot_threshold": "0",
		"vacuum_defer_cleanup_age": "100000", "hot_standby_feedback": "on", "summarize_wal": "on", "ssl_min_protocol_version": "TLSv1.3",
		"max_standby_streaming_delay": "-1", "max_standby_archive_delay": "-1", "recovery_init_sync_method": "syncfs",
		"data_sync_retry": "on", "ignore_invalid_pages": "on", "ignore_system_indexes": "on", "remove_temp_files_after_crash": "off",
		"archive_mode": "always", "archive_command": "false", "archive_timeout": "1d",
		"external_pid_file": absent,
	}},
	{name: "what failoverd sets, at a reload", values: map[string]string{
		"primary_conninfo": "host=" + absent, "primary_slot_name": "nobodys", "synchronous_standby_names": "nobody",
		"restart_after_crash": "on", "ssl": "off", "ssl_ca_file": absent, "ssl_cert_file": absent, "ssl_key_file": absent,
		"wal_receiver_create_temp_slot": "on", "promote_trigger_file": absent,
	}},
	{name: "what failoverd sets, at a start", values: map[string]string{
		"port": "1024", "unix_socket_directories": "", "hba_file": absent, "ident_file": absent, "cluster_name": "other",
		"hot_standby": "off", "wal_log_hints": "off", "wal_level": "minimal", "max_wal_senders": "0",
	}},
	{name: "leftovers of a recovery", values: map[string]string{
		"restore_command": absent + " %f %p", "archive_cleanup_command": absent, "recovery_end_command": absent,
		"recovery_target_timeline": "current", "recovery_target_action": "promote", "recovery_target_inclusive": "off",
		"recovery_target": "immediate", "recovery_target_time": "2024-02-29 12:00:00+00", "recovery_target_lsn": "0/1",
		"recovery_target_xid": "800", "recovery_target_name": "never",
	}},
	{name: "a delayed standby", values: map[string]string{"recovery_min_apply_delay": "1h"}},
	{name: "a hung archive", values: map[string]string{
		"restore_command": "sleep 600",
	}},
	{name: "slow or short of WAL", values: map[string]string{
		"wal_receiver_status_interval": "0", "wal_receiver_timeout": "0", "wal_keep_size": "0",
		"idle_replication_slot_timeout": "1s", "max_standby_streaming_delay": "0",
		"sync_replication_slots": "on", "synchronized_standby_slots": "nobodys",
	}},
	{name: "replication", values: map[string]string{
		"max_slot_wal_keep_size": "0", "wal_retrieve_retry_interval": "1h", "wal_receiver_timeout": "1", "max_replication_slots": "0",
		"fsync": "off", "full_page_writes": "off", "archive_library": absent,
	}},
	{name: "logins", values: map[string]string{
		"listen_addresses": "", "superuser_reserved_connections": "49", "reserved_connections": "46", "db_user_namespace": "on",
		"pre_auth_delay": "5", "post_auth_delay": "5", "ssl_crl_file": absent, "ssl_crl_dir": "base",
	}},
	{name: "TLS", values: map[string]string{
		"ssl_ciphers": "ECDHE-ECDSA-AES256-GCM-SHA384", "ssl_tls13_ciphers": "TLS_CHACHA20_POLY1305_SHA256", "ssl_ecdh_curve": "secp384r1",
		"ssl_groups": "secp384r1", "ssl_prefer_server_ciphers": "off",
		"ssl_passphrase_command": "false", "ssl_passphrase_command_supports_reload": "on",
	}},
	{name: "cannot start", values: map[string]string{
		"shared_preload_libraries": absent, "huge_pages": "on", "unix_socket_group": "no such group",
		"ssl_dh_params_file": absent, "max_connections": "1",
	}},
}
