# Alerts for failoverd. docs/monitoring.md describes the metrics.
#
# Every server with a current state exports a service's series, so each rule first joins
# the servers' copies. An alert then keeps its labels when a server or the leader is lost.
groups:
  - name: failoverd-cluster
    rules:
      - alert: FailoverdMetricsMissing
        expr: |
          (max by (cluster) (max_over_time(failoverd_server_leader[1d])) unless max by (cluster) (failoverd_server_leader))
          or on () absent(failoverd_server_leader)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'No failoverd server{{ with $labels.cluster }} of {{ . }}{{ end }} is scraped, so no other alert can fire'
          action: Run drctl status. If it answers, look at Prometheus's targets; if not, start the servers.
      - alert: FailoverdNoLeader
        expr: min by (cluster) (failoverd_server_stale) == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.cluster }} has no leader, so nothing can fail over'
          action: Run drctl status, and bring a majority of the servers back. If they are gone for good, see failoverd recover --help.
      - alert: FailoverdServerDown
        expr: max by (cluster, server, region) (failoverd_server_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: 'The server {{ $labels.server }} in {{ $labels.region }} is not heard from'
          action: Start it or mend its link. Losing another may leave no majority.
      - alert: FailoverdMemberNotReady
        expr: max by (cluster, member) (failoverd_ready) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.member }} runs, but is not ready'
          action: Its /readyz and its log say why. A node that is still cloning needs only time.
      - alert: FailoverdCertificateNotRenewed
        expr: max by (cluster, member) ((failoverd_certificate_expiry_timestamp_seconds - time()) / failoverd_certificate_lifetime_seconds) < 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.member }} has not renewed its certificate'
          action: Its log says why. It must reach a server, and be able to write to its directory.
      - alert: FailoverdAuthorityExpiring
        expr: min by (cluster) (failoverd_authority_expiry_timestamp_seconds) - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: 'The authority of {{ $labels.cluster }} expires within 30 days'
          action: Run drctl init again, and give every member its new files, as docs/credentials.md says.
      - alert: FailoverdNotificationsFailing
        # A new leader's breakers begin closed, so the queue stands in for them.
        expr: |
          min by (cluster, channel) (failoverd_notification_breaker_state{state="closed"}) == 0
          or min by (cluster, channel) (min_over_time(failoverd_notifications_queued[2m])) > 0
          or min by (cluster, channel) (failoverd_notification_channel_failed) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Notifications to {{ $labels.channel }} are not delivered'
          action: 'See the error with: drctl notify test {{ $labels.channel }}'

  - name: failoverd-services
    rules:
      - alert: FailoverdServiceDown
        expr: max by (cluster, service) (failoverd_service_up) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.service }} is down'
          action: 'See why, and the command that would move it, with: drctl status {{ $labels.service }}'
      - alert: FailoverdFailoverBlocked
        expr: avg by (cluster, service) (failoverd_service_state{state="blocked"}) >= 0.5
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: 'A move of {{ $labels.service }} waits for a person'
          action: 'See the safety rule or approval, and the command that goes ahead, with: drctl status {{ $labels.service }}'
      - alert: FailoverdServiceDegraded
        expr: avg by (cluster, service) (failoverd_service_state{state="degraded"}) >= 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.service }} would not survive the loss of its region'
          action: 'See why with: drctl status {{ $labels.service }}'
      - alert: FailoverdServicePaused
        expr: avg by (cluster, service) (failoverd_service_state{state="paused"}) >= 0.5
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.service }} has been paused or released for four hours'
          action: If the work is done, run drctl resume, or drctl adopt for one that is released.
      - alert: FailoverdFailedOver
        expr: time() - max by (cluster, service) (failoverd_last_run_timestamp_seconds{kind="failover"} and failoverd_last_run_succeeded == 1) < 900
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.service }} has failed over'
          action: 'Once the old primary is back, see what was lost with: drctl lost {{ $labels.service }}'
      - alert: FailoverdRunFailed
        expr: time() - max by (cluster, service, kind) (failoverd_last_run_timestamp_seconds{kind=~"failover|switchover|replace"} and failoverd_last_run_succeeded == 0) < 3600
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: 'A {{ $labels.kind }} of {{ $labels.service }} did not succeed'
          action: 'Find it with drctl run list {{ $labels.service }}, and see its steps with drctl run show.'
      - alert: FailoverdNodeDown
        expr: max by (cluster, service, node, region) (failoverd_node_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: 'No server hears from {{ $labels.node }} of {{ $labels.service }}'
          action: Start its agent or mend its link. If the host is gone for good, replace the node.
      - alert: FailoverdLagNearRPO
        expr: |
          max by (cluster, service, node) (failoverd_replication_lag_seconds)
          > on (cluster, service) group_left () max by (cluster, service) (failoverd_service_rpo_objective_seconds > 0) / 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.node }} lags by more than half the RPO of {{ $labels.service }}'
          action: Look at its link and its disk. Past the RPO, an automatic failover to it is refused.
      - alert: FailoverdLeaseRunsLow
        expr: |
          max by (cluster, service) (failoverd_lease_remaining_seconds) < max by (cluster, service) (failoverd_service_lease_seconds) / 2
          and max by (cluster, service) (failoverd_service_up) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: 'The primary of {{ $labels.service }} renews its lease late, or not through the servers'
          action: Look at the load of its host and its links to the servers. It stops if the lease runs out.
      - alert: FailoverdProbesDisagree
        expr: |
          min by (cluster, member, service, kind, region, node) (failoverd_probe_success) == 0
          and on (cluster, service, kind, region, node) failoverd_probe_success == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.member }} cannot reach {{ $labels.service }} in {{ $labels.region }}, and another server can'
          action: Its log has the error. Mend the link or the firewall, since one more such vote may move the service.
      - alert: FailoverdReadinessFailing
        expr: max by (cluster, service) (failoverd_readiness_failing_checks) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'A failover of {{ $labels.service }} would be stopped or spoilt'
          action: 'See each check and its fix with: drctl readiness {{ $labels.service }}'

  - name: failoverd-objectives
    rules:
      # How many times faster than the objective allows the error budget burns, in each window.
      - record: service:failoverd_burn_rate:max
        expr: |
          max by (cluster, service, window) (failoverd_service_downtime_ratio)
          / on (cluster, service) group_left () (1 - max by (cluster, service) (failoverd_service_availability_objective_ratio))
      # 2% of a 30 days' budget in an hour, or 5% in six. The short window ends the alert soon after the trouble.
      - alert: FailoverdErrorBudgetBurnsFast
        expr: |
          max by (cluster, service) (
            (service:failoverd_burn_rate:max{window="1h"} > 14.4 and ignoring (window) service:failoverd_burn_rate:max{window="5m"} > 14.4)
            or (service:failoverd_burn_rate:max{window="6h"} > 6 and ignoring (window) service:failoverd_burn_rate:max{window="30m"} > 6)
          )
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.service }} is using up its error budget within days'
          action: 'Run drctl status {{ $labels.service }}, and list its outages with: drctl report {{ $labels.service }}'
      # 10% of it in three days.
      - alert: FailoverdErrorBudgetBurnsSlowly
        expr: max by (cluster, service) (service:failoverd_burn_rate:max{window="3d"} > 1 and ignoring (window) service:failoverd_burn_rate:max{window="6h"} > 1)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.service }} will miss its availability objective at this rate'
          action: 'Look for what its outages have in common with: drctl report {{ $labels.service }}'
      - alert: FailoverdObjectiveMissed
        expr: |
          max by (cluster, service, kind) (
            (failoverd_measured_rto_seconds > failoverd_measured_rto_objective_seconds or failoverd_measured_rpo_seconds > failoverd_measured_rpo_objective_seconds)
            and time() - failoverd_measured_timestamp_seconds < 86400
          )
        labels: {severity: warning}
        annotations:
          summary: 'The last {{ $labels.kind }} of {{ $labels.service }} missed its RTO or RPO'
          action: 'See the figures and the slow step with: drctl report {{ $labels.service }}'

  - name: failoverd-backups
    rules:
      - alert: FailoverdBackupOverdue
        expr: time() - max by (cluster, service, repository) (failoverd_backup_due_timestamp_seconds) > 6 * 3600
        labels: {severity: warning}
        annotations:
          summary: 'The backup of {{ $labels.service }} to {{ $labels.repository }} is six hours overdue'
          action: 'See why with: drctl backup history {{ $labels.service }}'
      - alert: FailoverdArchiveFailing
        expr: max by (cluster, service, repository) (failoverd_archive_healthy) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.service }} cannot be restored to the present from {{ $labels.repository }}'
          action: 'See the error with drctl status {{ $labels.service }}, and mend it before max_slot_wal_keep_size leaves a gap.'
      - alert: FailoverdRestoreTestFailed
        expr: max by (cluster, service) (failoverd_restore_test_passed) == 0
        labels: {severity: warning}
        annotations:
          summary: 'The last restore test of {{ $labels.service }} failed'
          action: 'See why with drctl backup history {{ $labels.service }}, then run: drctl backup verify {{ $labels.service }}'
      - alert: FailoverdRestoreTestOverdue
        expr: time() - max by (cluster, service) (failoverd_restore_test_due_timestamp_seconds) > 86400
        labels: {severity: warning}
        annotations:
          summary: 'The restore test of {{ $labels.service }} is a day overdue'
          action: 'Run: drctl backup verify {{ $labels.service }}'
      - alert: FailoverdDrillFailed
        expr: max by (cluster, service, drill) (failoverd_drill_passed) == 0
        labels: {severity: warning}
        annotations:
          summary: 'The drill {{ $labels.drill }} of {{ $labels.service }} did not pass'
          action: 'Find its run with drctl drill list, mend what it found, then run: drctl drill run {{ $labels.drill }}'
      - alert: FailoverdNotDrilledLately
        expr: time() - max by (cluster, service) (failoverd_drill_last_success_timestamp_seconds) > 100 * 86400
        labels: {severity: info}
        annotations:
          summary: 'No drill of {{ $labels.service }} has passed for 100 days'
          action: Run one of drctl drill list, or give it a schedule.
