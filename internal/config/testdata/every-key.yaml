# Every key of the file, with every driver and kind that has keys of its own.
cluster: every-key
aws: {region: us-east-1, endpoint: "http://127.0.0.1:9", role_arn: "arn:aws:iam::123456789012:role/dr", external_id: 1234, profile: dr, credentials_file: aws.ini}
regions:
  a: {jurisdiction: BR, aws: {region: sa-east-1}}
  b: {jurisdiction: BR, aws: {region: us-west-2}}
  c:
servers:
  s1: {region: a, address: "127.0.1.1:7400", dns: "127.0.1.1:53", health: "127.0.1.1:7480"}
  s2: {region: b, address: "127.0.2.1:7400", health: "127.0.2.1:7480"}
  s3: {region: c, address: "127.0.3.1:7400"}
zones:
  own.example.com: {provider: builtin, resolvers: ["127.0.0.1:53"]}
  aws.example.com: {provider: route53, zone_id: Z123, aws: {profile: dns}, name_servers: ["127.0.0.1:53"], check_every: 5m}
  bind.example.com: {provider: rfc2136, server: "127.0.0.1:53", name_servers: ["127.0.0.1:53"], check_every: 5m, tsig: {name: dr, algorithm: hmac-sha512, secret_file: tsig.key}}
  env.example.com: {provider: rfc2136, server: "127.0.0.1:53", tsig: {name: dr, secret_env: TSIG}}
  hook.example.com: {provider: command, run: dns, name_servers: ["127.0.0.1:53"], check_every: 5m}
repositories:
  disk: {path: /srv/backups, region: b}
  bucket:
    s3: {bucket: backups, prefix: dr, endpoint: "http://127.0.0.1:9", region: sa-east-1, path_style: false, role_arn: "arn:aws:iam::123456789012:role/b",
         external_id: abc, profile: b, credentials_file: s3.ini, object_lock: {mode: governance, retain: 7d}}
agents:
  tester: {region: b, address: "127.0.2.9:7401", bin_dir: /pg/bin, health: "127.0.2.9:7481"}
proxies:
  front:
    region: a
    listen:
      - {address: "0.0.0.0:6432", service: orders, target: primary}
      - {address: "[::]:6433", service: orders, target: replica, max_lag: 5s}
    hold: 1m
    max_sessions: 200
    max_waiting: 50
    tls: {cert: front.crt, key: /etc/ssl/front.key}
    health: "127.0.0.1:7482"
notifications:
  audit: {driver: webhook, url: "http://127.0.0.1:9/a", secret_file: audit.key, on: [run], services: [orders]}
  audit-env: {driver: webhook, url: "http://127.0.0.1:9/a", secret_env: AUDIT}
  chat: {driver: slack, secret_env: SLACK}
  chat-file: {driver: slack, secret_file: slack.url}
  pager: {driver: pagerduty, url: "http://127.0.0.1:9/p", secret_file: pager.key}
  pager-env: {driver: pagerduty, secret_env: PAGER}
  mail: {driver: command, run: mail}
  topic: {driver: sns, topic_arn: "arn:aws:sns:us-west-2:123456789012:pages", aws: {profile: sns}}
runbooks:
  careful:
    steps:
      - {id: ask, kind: approval, message: Go?, timeout: 5m, on_timeout: approve, needs: []}
      - {kind: fence, deadline: 1m, retries: 3}
      - {kind: promote}
      - {kind: dns}
      - {kind: wait, for: 1s, harmless: true, undo: {kind: notify, message: Undone, to: [chat], deadline: 5s, retries: 1}}
      - {kind: http, url: "http://127.0.0.1:9", method: POST, body: "{}", status: 204, token_file: t, on_failure: continue,
         undo: {kind: http, url: "http://127.0.0.1:9", method: PUT, body: "{}", status: 204, token_file: t}}
      - {id: each, kind: http, url: {a: "http://127.0.0.1:9", b: "http://127.0.0.1:9"}, token_env: T, undo: {kind: http, url: "http://127.0.0.1:9", token_env: T}}
      - {kind: sql, sql: select true, database: shop, undo: {kind: sql, sql: select true, database: shop}}
      - {kind: command, run: warm, args: [1, two], undo: {kind: command, run: cool, args: [x]}}
      - {kind: notify, message: Moved, to: [chat]}
      - {kind: runbook, service: web, runbook: failover}
classes:
  gold: {objectives: {rto: 2m}, strategy: pilot-light, durability: sync, residency: [BR], failover: {cooldown: 1m}, runbooks: {switchover: switchover},
         allow_faults: [kill], readiness: {every: 1m}}
  plain: {}
services:
  orders:
    home: a
    class: plain
    strategy: pilot-light
    objectives: {rto: 10m, rpo: 2m, availability: 99.99%}
    residency: [BR]
    failover: {mode: approval, lease: 10s, cooldown: 1h, restart_budget: 1m, slow_after: 2s, leave_after: 5m, drain: 5s, accept_unlogged_loss: true, approval_timeout: 5m, on_timeout: approve}
    database:
      driver: postgres
      durability: sync
      bin_dir: /pg/bin
      parameters: {max_connections: 200, jit: false}
      hba: [host all app 127.0.0.0/8 scram-sha-256]
      nodes:
        db1: {region: a, address: "127.0.1.2:7401", postgres: "127.0.1.2:5432", data_dir: /srv/db1, bin_dir: /own/bin, health: "127.0.1.2:7481"}
        db2: {region: b, address: "127.0.2.2:7401", postgres: "127.0.2.2:5432", data_dir: /srv/db2}
    probes:
      - {http: {a: "https://127.0.0.1:9"}, ca_file: ca.pem}
      - {tcp: {a: "127.0.0.1:9"}}
      - {prometheus: {a: "http://127.0.0.1:9"}, query: up, above: 0, no_data: up, token_file: t}
      - {prometheus: {a: "http://127.0.0.1:9"}, query: {a: errors}, below: 0.5, token_env: T}
    records:
      - {name: db.aws.example.com, ttl: 10s, target: primary, take_over: true, health_checks: {a: "127.0.1.1:7480", b: "127.0.2.1:7480"}}
      - {name: lb.aws.example.com, targets: {a: a.example.com, b: b.example.com}, alias: {a: ZA, b: ZB}}
    capacity:
      - {driver: command, run: scale, active: 10, standby: 2, timeout: 1m, headroom: room}
      - {driver: webhook, url: "http://127.0.0.1:9", token_file: t, active: 1}
      - {driver: webhook, url: "http://127.0.0.1:9", token_env: T, active: 1}
      - {driver: asg, group: web, active: home, at_least: 2, ready: 50%}
      - {driver: ecs, cluster: main, service: {a: web-a, b: web-b}, active: home, at_least: 2, ready: 50%}
      - {driver: kubernetes, deployment: web, namespace: shop, kubeconfig: kube.yaml, context: {a: ka, b: kb}, active: home, at_least: 2, ready: 50%}
      - {driver: kubernetes, statefulset: cache, active: 3}
    backup:
      engine: builtin
      repositories: [disk]
      schedule: "@daily"
      time_zone: America/Sao_Paulo
      retain: 7d
      archive_timeout: 30s
      objectives: {rto: 1h, rpo: 5m}
      verify: {schedule: "@weekly", time_zone: UTC, node: tester, scratch_dir: /scratch, rate_limit: 50MB/s, checks: [{name: rows, database: shop, sql: select true}]}
    depends_on: [web]
    runbooks: {failover: careful, switchover: switchover}
    allow_faults: [latency, cut, command]
    readiness:
      every: 1m
      drill_within: 30d
      restore_test_within: 7d
      checks:
        - {name: up, kind: http, url: "http://127.0.0.1:9", method: HEAD, body: x, status: 200, token_file: t, deadline: 5s}
        - {name: env, kind: http, url: "http://127.0.0.1:9", token_env: T}
        - {name: jobs, kind: sql, sql: select true, database: shop}
        - {name: image, kind: command, run: image, args: [web]}
    fencers:
      - {driver: command, run: power-off, args: [now], timeout: 1m}
      - {driver: webhook, url: "http://127.0.0.1:9", token_file: t}
      - {driver: webhook, url: "http://127.0.0.1:9", token_env: T}
  web:
    home: a
    strategy: active-active
    probes: [{tcp: {a: "127.0.0.1:9", b: "127.0.0.1:9"}}]
    records: [{name: web.own.example.com, targets: {a: 127.0.1.3, b: 127.0.2.3}, weights: {a: 2, b: 1}}]
    fencers:
      - {driver: ec2, instances: {a: i-0aaaaaaaaaaaaaaaa, b: i-0bbbbbbbbbbbbbbbb}}
      - {driver: security-group, groups: {a: sg-0aaaaaaaaaaaaaaaa, b: sg-0bbbbbbbbbbbbbbbb}, connection_lifetime: 1m}
  stock:
    home: a
    database: {nodes: {db3: {region: a, address: "127.0.1.4:7401", postgres: "127.0.1.4:5432", data_dir: /srv/db3}}}
    backup: {engine: pgbackrest, stanza: stock, config_file: /etc/pgbackrest.conf}
  ledger:
    home: a
    database:
      driver: rds
      durability: async
      backup_retention: 14d
      regions: {a: {instance: ledger-a, endpoint: "ledger-a.example.com:5432"}}
      login: {user: dr, database: shop, password_file: pw, ca_file: rds.pem, tls: true}
    backup:
      objectives: {rto: 2h, rpo: 20m}
      verify: {schedule: "@weekly", time_zone: Europe/Lisbon, checks: [{name: rows, sql: select true}], timeout: 1h, instance_class: db.r6g.large, security_groups: {a: sg-0cccccccccccccccc}}
  seats:
    home: a
    database:
      driver: aurora-global
      global_cluster: seats
      regions: {a: {cluster: seats-a, endpoint: "seats-a.example.com:5432"}}
      login: {user: dr, password_env: PW, tls: false}
drills:
  dry: {service: orders, kind: rehearsal, to: b, runbook: careful, schedule: "@daily", time_zone: Europe/Lisbon, steady: {for: 5s, checks: [{name: up, kind: command, run: up}]}}
  move: {service: orders, kind: switchover, to: db2, runbook: switchover, expect: {rto: 10s, rpo: 0s, error_rate: 50%}, abort: {burn_rate: 5}}
  held: {service: orders, kind: switchover, through: {address: "127.0.0.1:6432", user: drill, password_file: drill.password}}
  waited: {service: orders, kind: game-day, through: {address: "127.0.0.1:6432", user: drill, password_env: DRILL}, fault: {kind: command, run: break}}
  anew: {service: orders, kind: rebuild, expect: {rto: 1h}}
  slow: {service: orders, kind: game-day, accept_data_loss: true, expect: {rto: 1m}, abort: {burn_rate: 5}, fault: {kind: latency, duration: 30s, toxiproxy: "http://127.0.0.1:9", proxy: db, latency: 1s}}
  cut: {service: orders, kind: game-day, fault: {kind: cut, toxiproxy: "http://127.0.0.1:9", proxy: db}}
  own: {service: orders, kind: game-day, fault: {kind: command, run: break, args: [hard]}}
