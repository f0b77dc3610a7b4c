# promtool test rules failoverd.rules.test.yml
# Each case lists every alert that fires, so the other services and servers in it must stay quiet.
rule_files: [failoverd.rules.yml]
evaluation_interval: 30s

tests:
  - name: an outage fires once, and goes on firing when the leader is lost
    interval: 1m
    input_series:
      - {series: 'failoverd_service_up{cluster="c", instance="s1", service="orders"}', values: 1 0 0 stale}
      - {series: 'failoverd_service_up{cluster="c", instance="s2", service="orders"}', values: 1 0 0 0 0 1}
      - {series: 'failoverd_service_up{cluster="c", instance="s2", service="web"}', values: 1x5}
    promql_expr_test:
      - expr: &firing 'sum without (alertstate, cluster) (ALERTS{alertstate="firing", cluster="c"})'
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="FailoverdServiceDown", severity="critical", service="orders"}', value: 1}
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="FailoverdServiceDown", severity="critical", service="orders"}', value: 1}
      - expr: *firing
        eval_time: 5m
        exp_samples: []
    alert_rule_test:
      - alertname: FailoverdServiceDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {cluster: c, service: orders, severity: critical}
            exp_annotations:
              summary: orders is down
              action: 'See why, and the command that would move it, with: drctl status orders'

  - name: an election is quiet, and no leader for long is not
    interval: 15s
    input_series:
      - {series: 'failoverd_server_stale{cluster="c", instance="s2", member="s2"}', values: 0 1 0 0 1x10}
      - {series: 'failoverd_server_stale{cluster="c", instance="s3", member="s3"}', values: 1x14}
    promql_expr_test:
      - expr: *firing
        eval_time: 30s
        exp_samples: []
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="FailoverdNoLeader", severity="critical"}', value: 1}

  - name: one server that is not scraped is quiet, and none is not
    interval: 1m
    input_series:
      - {series: 'failoverd_server_leader{cluster="c", instance="s1", member="s1"}', values: 1 stale}
      - {series: 'failoverd_server_leader{cluster="c", instance="s2", member="s2"}', values: 0 1x4 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 9m
        exp_samples:
          - {labels: '{alertname="FailoverdMetricsMissing", severity="critical"}', value: 1}

  - name: a Prometheus that has never scraped a server says so
    alert_rule_test:
      - alertname: FailoverdMetricsMissing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No failoverd server is scraped, so no other alert can fire
              action: Run drctl status. If it answers, look at Prometheus's targets; if not, start the servers.

  - name: a member is down only if nobody hears it
    interval: 1m
    input_series:
      - {series: 'failoverd_server_up{cluster="c", instance="s2", server="s1", region="a"}', values: 0x5}
      - {series: 'failoverd_server_up{cluster="c", instance="s3", server="s1", region="a"}', values: 0x5}
      - {series: 'failoverd_node_up{cluster="c", instance="s2", service="orders", node="db1", region="a"}', values: 0x5}
      - {series: 'failoverd_node_up{cluster="c", instance="s2", service="orders", node="db2", region="b"}', values: 0x5}
      - {series: 'failoverd_node_up{cluster="c", instance="s3", service="orders", node="db2", region="b"}', values: 1x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="FailoverdServerDown", severity="warning", server="s1", region="a"}', value: 1}
          - {labels: '{alertname="FailoverdNodeDown", severity="warning", service="orders", node="db1", region="a"}', value: 1}

  - name: members and their certificates
    interval: 1m
    input_series:
      - {series: 'failoverd_ready{cluster="c", instance="s2", member="db1"}', values: 0x20}
      - {series: 'failoverd_ready{cluster="c", instance="s2", member="db2"}', values: 0 0 1x18}
      - {series: 'failoverd_certificate_expiry_timestamp_seconds{cluster="c", instance="s2", member="db1"}', values: 20000x20}
      - {series: 'failoverd_certificate_lifetime_seconds{cluster="c", instance="s2", member="db1"}', values: 100000x20}
      - {series: 'failoverd_certificate_expiry_timestamp_seconds{cluster="c", instance="s2", member="db2"}', values: 50000x20}
      - {series: 'failoverd_certificate_lifetime_seconds{cluster="c", instance="s2", member="db2"}', values: 100000x20}
      - {series: 'failoverd_authority_expiry_timestamp_seconds{cluster="c", instance="s2", member="db1"}', values: 2592900x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="FailoverdMemberNotReady", severity="warning", member="db1"}', value: 1}
          - {labels: '{alertname="FailoverdCertificateNotRenewed", severity="warning", member="db1"}', value: 1}
          - {labels: '{alertname="FailoverdAuthorityExpiring", severity="warning"}', value: 1}

  - name: a channel keeps failing under a new leader
    interval: 1m
    input_series:
      - {series: 'failoverd_notification_breaker_state{cluster="c", instance="s1", channel="pager", member="s1", state="closed"}', values: 0 0 0 stale}
      - {series: 'failoverd_notification_breaker_state{cluster="c", instance="s2", channel="pager", member="s2", state="closed"}', values: _ _ _ 1 0x5}
      - {series: 'failoverd_notifications_queued{cluster="c", instance="s2", channel="pager"}', values: 2x9}
      - {series: 'failoverd_notifications_queued{cluster="c", instance="s2", channel="chat"}', values: 0 1 0 1 0 1 0 1 0}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="FailoverdNotificationsFailing", severity="warning", channel="pager"}', value: 1}

  - name: a channel that refused its last notification has failed, with nothing queued and its breaker closed
    interval: 1m
    input_series:
      - {series: 'failoverd_notification_breaker_state{cluster="c", instance="s1", channel="pager", member="s1", state="closed"}', values: 1x9}
      - {series: 'failoverd_notifications_queued{cluster="c", instance="s1", channel="pager"}', values: 0x9}
      - {series: 'failoverd_notification_channel_failed{cluster="c", instance="s1", channel="pager"}', values: 1x6 0x2}
      - {series: 'failoverd_notification_channel_failed{cluster="c", instance="s2", channel="pager"}', values: 1x6 0x2}
      # One server that lags still has this channel as failed.
      - {series: 'failoverd_notification_channel_failed{cluster="c", instance="s1", channel="chat"}', values: 0x9}
      - {series: 'failoverd_notification_channel_failed{cluster="c", instance="s2", channel="chat"}', values: 1x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="FailoverdNotificationsFailing", severity="warning", channel="pager"}', value: 1}
      - expr: *firing
        eval_time: 8m
        exp_samples: []

  - name: a state counts when half of the servers see it
    interval: 1m
    input_series:
      - {series: 'failoverd_service_state{cluster="c", instance="s2", service="orders", state="blocked"}', values: 1 1 0x250}
      - {series: 'failoverd_service_state{cluster="c", instance="s2", service="orders", state="degraded"}', values: 0 0 1x10 0x240}
      - {series: 'failoverd_service_state{cluster="c", instance="s2", service="orders", state="paused"}', values: 0x12 1x250}
      - {series: 'failoverd_service_state{cluster="c", instance="s1", service="web", state="degraded"}', values: 1x250}
      - {series: 'failoverd_service_state{cluster="c", instance="s2", service="web", state="degraded"}', values: 0x250}
      - {series: 'failoverd_service_state{cluster="c", instance="s3", service="web", state="degraded"}', values: 0x250}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="FailoverdFailoverBlocked", severity="critical", service="orders"}', value: 1}
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="FailoverdServiceDegraded", severity="warning", service="orders"}', value: 1}
      - expr: *firing
        eval_time: 4h
        exp_samples: []
      - expr: *firing
        eval_time: 4h15m
        exp_samples:
          - {labels: '{alertname="FailoverdServicePaused", severity="warning", service="orders"}', value: 1}

  - name: runs are news for a while
    interval: 1m
    input_series:
      - {series: 'failoverd_last_run_timestamp_seconds{cluster="c", instance="s2", service="orders", kind="failover"}', values: 0x70}
      - {series: 'failoverd_last_run_succeeded{cluster="c", instance="s2", service="orders", kind="failover"}', values: 1x70}
      - {series: 'failoverd_last_run_timestamp_seconds{cluster="c", instance="s2", service="web", kind="switchover"}', values: 0x70}
      - {series: 'failoverd_last_run_succeeded{cluster="c", instance="s2", service="web", kind="switchover"}', values: 0x70}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="FailoverdFailedOver", severity="info", service="orders"}', value: 1}
          - {labels: '{alertname="FailoverdRunFailed", severity="warning", service="web", kind="switchover"}', value: 1}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="FailoverdRunFailed", severity="warning", service="web", kind="switchover"}', value: 1}
      - expr: *firing
        eval_time: 61m
        exp_samples: []

  - name: lag, the lease, probes and readiness
    interval: 1m
    input_series:
      - {series: 'failoverd_service_rpo_objective_seconds{cluster="c", instance="s2", service="orders"}', values: 30x20}
      - {series: 'failoverd_replication_lag_seconds{cluster="c", instance="s2", service="orders", node="db2", region="b"}', values: 16x20}
      - {series: 'failoverd_replication_lag_seconds{cluster="c", instance="s2", service="orders", node="db1", region="a"}', values: 14x20}
      - {series: 'failoverd_service_up{cluster="c", instance="s2", service="orders"}', values: 1x20}
      - {series: 'failoverd_service_lease_seconds{cluster="c", instance="s2", service="orders"}', values: 5x20}
      - {series: 'failoverd_lease_remaining_seconds{cluster="c", instance="s2", service="orders", member="s2"}', values: 4x6 2x13}
      - {series: 'failoverd_lease_remaining_seconds{cluster="c", instance="s3", service="orders", member="s3"}', values: 0x20}
      - {series: 'failoverd_probe_success{cluster="c", instance="s2", service="orders", kind="postgres", region="a", node="db1", member="s2"}', values: 1x20}
      - {series: 'failoverd_probe_success{cluster="c", instance="s3", service="orders", kind="postgres", region="a", node="db1", member="s3"}', values: 0x20}
      - {series: 'failoverd_probe_success{cluster="c", instance="s2", service="orders", kind="http", region="b", member="s2"}', values: 0x20}
      - {series: 'failoverd_probe_success{cluster="c", instance="s3", service="orders", kind="http", region="b", member="s3"}', values: 0x20}
      - {series: 'failoverd_readiness_failing_checks{cluster="c", instance="s2", service="orders"}', values: 1x20}
      - {series: 'failoverd_readiness_failing_checks{cluster="c", instance="s2", service="web"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="FailoverdLagNearRPO", severity="warning", service="orders", node="db2"}', value: 1}
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="FailoverdLagNearRPO", severity="warning", service="orders", node="db2"}', value: 1}
          - {labels: '{alertname="FailoverdLeaseRunsLow", severity="warning", service="orders"}', value: 1}
          - {labels: '{alertname="FailoverdProbesDisagree", severity="warning", service="orders", kind="postgres", region="a", node="db1", member="s3"}', value: 1}
          - {labels: '{alertname="FailoverdReadinessFailing", severity="warning", service="orders"}', value: 1}

  - name: a minute of outage pages until the short window is clean, and a failover of five seconds does not
    interval: 1m
    input_series:
      - {series: 'failoverd_service_availability_objective_ratio{cluster="c", instance="s2", service="orders"}', values: 0.999x20}
      - {series: 'failoverd_service_downtime_ratio{cluster="c", instance="s2", service="orders", window="5m"}', values: 0.2x4 0x15}
      - {series: 'failoverd_service_downtime_ratio{cluster="c", instance="s2", service="orders", window="30m"}', values: 0.033x20}
      - {series: 'failoverd_service_downtime_ratio{cluster="c", instance="s2", service="orders", window="1h"}', values: 0.0167x20}
      - {series: 'failoverd_service_downtime_ratio{cluster="c", instance="s2", service="orders", window="6h"}', values: 0.0028x20}
      - {series: 'failoverd_service_downtime_ratio{cluster="c", instance="s2", service="orders", window="3d"}', values: 0.0002x20}
      - {series: 'failoverd_service_availability_objective_ratio{cluster="c", instance="s2", service="web"}', values: 0.999x20}
      - {series: 'failoverd_service_downtime_ratio{cluster="c", instance="s2", service="web", window="5m"}', values: 0.0167x20}
      - {series: 'failoverd_service_downtime_ratio{cluster="c", instance="s2", service="web", window="30m"}', values: 0.0028x20}
      - {series: 'failoverd_service_downtime_ratio{cluster="c", instance="s2", service="web", window="1h"}', values: 0.0014x20}
      - {series: 'failoverd_service_downtime_ratio{cluster="c", instance="s2", service="web", window="6h"}', values: 0.0002x20}
      - {series: 'failoverd_service_downtime_ratio{cluster="c", instance="s2", service="web", window="3d"}', values: 0.00002x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="FailoverdErrorBudgetBurnsFast", severity="critical", service="orders"}', value: 1}
      - expr: *firing
        eval_time: 16m
        exp_samples: []

  - name: many short outages burn the budget too
    interval: 1m
    input_series:
      - {series: 'failoverd_service_availability_objective_ratio{cluster="c", instance="s2", service="orders"}', values: 0.999x20}
      - {series: 'failoverd_service_downtime_ratio{cluster="c", instance="s2", service="orders", window="5m"}', values: 0x20}
      - {series: 'failoverd_service_downtime_ratio{cluster="c", instance="s2", service="orders", window="30m"}', values: 0.007x20}
      - {series: 'failoverd_service_downtime_ratio{cluster="c", instance="s2", service="orders", window="1h"}', values: 0.007x20}
      - {series: 'failoverd_service_downtime_ratio{cluster="c", instance="s2", service="orders", window="6h"}', values: 0.007x20}
      - {series: 'failoverd_service_downtime_ratio{cluster="c", instance="s2", service="orders", window="3d"}', values: 0.0006x20}
      - {series: 'failoverd_service_availability_objective_ratio{cluster="c", instance="s2", service="web"}', values: 0.999x20}
      - {series: 'failoverd_service_downtime_ratio{cluster="c", instance="s2", service="web", window="5m"}', values: 0x20}
      - {series: 'failoverd_service_downtime_ratio{cluster="c", instance="s2", service="web", window="30m"}', values: 0x20}
      - {series: 'failoverd_service_downtime_ratio{cluster="c", instance="s2", service="web", window="1h"}', values: 0x20}
      - {series: 'failoverd_service_downtime_ratio{cluster="c", instance="s2", service="web", window="6h"}', values: 0.002x20}
      - {series: 'failoverd_service_downtime_ratio{cluster="c", instance="s2", service="web", window="3d"}', values: 0.002x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="FailoverdErrorBudgetBurnsFast", severity="critical", service="orders"}', value: 1}
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="FailoverdErrorBudgetBurnsFast", severity="critical", service="orders"}', value: 1}
          - {labels: '{alertname="FailoverdErrorBudgetBurnsSlowly", severity="warning", service="web"}', value: 1}

  - name: a missed objective is news for a day
    interval: 1m
    input_series:
      - {series: 'failoverd_measured_timestamp_seconds{cluster="c", instance="s2", service="orders", kind="failover"}', values: 0x1}
      - {series: 'failoverd_measured_rto_seconds{cluster="c", instance="s2", service="orders", kind="failover"}', values: 61x1}
      - {series: 'failoverd_measured_rto_objective_seconds{cluster="c", instance="s2", service="orders", kind="failover"}', values: 60x1}
      - {series: 'failoverd_measured_rpo_seconds{cluster="c", instance="s2", service="orders", kind="failover"}', values: 5x1}
      - {series: 'failoverd_measured_rpo_objective_seconds{cluster="c", instance="s2", service="orders", kind="failover"}', values: 30x1}
      - {series: 'failoverd_measured_timestamp_seconds{cluster="c", instance="s2", service="orders", kind="drill"}', values: 0x1}
      - {series: 'failoverd_measured_rto_seconds{cluster="c", instance="s2", service="orders", kind="drill"}', values: 10x1}
      - {series: 'failoverd_measured_rto_objective_seconds{cluster="c", instance="s2", service="orders", kind="drill"}', values: 60x1}
      - {series: 'failoverd_measured_rpo_seconds{cluster="c", instance="s2", service="orders", kind="drill"}', values: 31x1}
      - {series: 'failoverd_measured_rpo_objective_seconds{cluster="c", instance="s2", service="orders", kind="drill"}', values: 30x1}
      - {series: 'failoverd_measured_timestamp_seconds{cluster="c", instance="s2", service="web", kind="failover"}', values: 0x1}
      - {series: 'failoverd_measured_rto_seconds{cluster="c", instance="s2", service="web", kind="failover"}', values: 60x1}
      - {series: 'failoverd_measured_rto_objective_seconds{cluster="c", instance="s2", service="web", kind="failover"}', values: 60x1}
      - {series: 'failoverd_measured_rpo_seconds{cluster="c", instance="s2", service="web", kind="failover"}', values: 30x1}
      - {series: 'failoverd_measured_rpo_objective_seconds{cluster="c", instance="s2", service="web", kind="failover"}', values: 30x1}
      - {series: 'failoverd_measured_timestamp_seconds{cluster="c", instance="s2", service="web", kind="drill"}', values: -90000x1}
      - {series: 'failoverd_measured_rto_seconds{cluster="c", instance="s2", service="web", kind="drill"}', values: 99x1}
      - {series: 'failoverd_measured_rto_objective_seconds{cluster="c", instance="s2", service="web", kind="drill"}', values: 60x1}
      - {series: 'failoverd_measured_rpo_seconds{cluster="c", instance="s2", service="web", kind="drill"}', values: 99x1}
      - {series: 'failoverd_measured_rpo_objective_seconds{cluster="c", instance="s2", service="web", kind="drill"}', values: 30x1}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="FailoverdObjectiveMissed", severity="warning", service="orders", kind="failover"}', value: 1}
          - {labels: '{alertname="FailoverdObjectiveMissed", severity="warning", service="orders", kind="drill"}', value: 1}

  - name: backups, restore tests and drills
    interval: 1m
    input_series:
      - {series: 'failoverd_backup_due_timestamp_seconds{cluster="c", instance="s2", service="orders", repository="main"}', values: -21300x20}
      - {series: 'failoverd_backup_due_timestamp_seconds{cluster="c", instance="s2", service="orders", repository="mirror"}', values: 0x20}
      - {series: 'failoverd_archive_healthy{cluster="c", instance="s2", service="orders", repository="main"}', values: 0x20}
      - {series: 'failoverd_archive_healthy{cluster="c", instance="s2", service="orders", repository="mirror"}', values: 0 0 1x18}
      - {series: 'failoverd_restore_test_passed{cluster="c", instance="s2", service="orders"}', values: 1x5 0x14}
      - {series: 'failoverd_restore_test_due_timestamp_seconds{cluster="c", instance="s2", service="orders"}', values: 0x20}
      - {series: 'failoverd_restore_test_due_timestamp_seconds{cluster="c", instance="s2", service="web"}', values: -86100x20}
      - {series: 'failoverd_drill_passed{cluster="c", instance="s2", service="orders", drill="quarterly", kind="switchover"}', values: 1x5 0x14}
      - {series: 'failoverd_drill_last_success_timestamp_seconds{cluster="c", instance="s2", service="orders", drill="quarterly", kind="switchover"}', values: -8639700x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="FailoverdBackupOverdue", severity="warning", service="orders", repository="main"}', value: 1}
          - {labels: '{alertname="FailoverdArchiveFailing", severity="warning", service="orders", repository="main"}', value: 1}
          - {labels: '{alertname="FailoverdRestoreTestFailed", severity="warning", service="orders"}', value: 1}
          - {labels: '{alertname="FailoverdRestoreTestOverdue", severity="warning", service="web"}', value: 1}
          - {labels: '{alertname="FailoverdDrillFailed", severity="warning", service="orders", drill="quarterly"}', value: 1}
          - {labels: '{alertname="FailoverdNotDrilledLately", severity="info", service="orders"}', value: 1}
