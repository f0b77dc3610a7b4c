# The database of one-database.yaml, with a drill of each depth and faults that
# get harder. docs/drills.md explains them.
cluster: boxoffice

regions:
  sao-paulo: {jurisdiction: BR}
  fortaleza: {jurisdiction: BR}
  virginia: {jurisdiction: US}                    # only votes: it holds no data

servers:
  s1: {region: sao-paulo, address: "127.0.1.1:7400", dns: "127.0.1.1:5353"}
  s2: {region: fortaleza, address: "127.0.2.1:7400", dns: "127.0.2.1:5353"}
  s3: {region: virginia, address: "127.0.3.1:7400", dns: "127.0.3.1:5353"}

zones:
  dr.example.com: {provider: builtin}

services:
  orders:
    home: sao-paulo
    objectives: {rto: 1m, rpo: 30s}
    residency: [BR]
    allow_faults: [kill, isolate, kill-leader, latency]
    failover: {mode: automatic, lease: 5s, cooldown: 15m}
    database:
      parameters: {max_connections: 200}
      hba: ["host all app 127.0.0.0/8 scram-sha-256"]
      nodes:
        db1: {region: sao-paulo, address: "127.0.1.2:7401", postgres: "127.0.1.2:5432", data_dir: /srv/db1}
        db2: {region: fortaleza, address: "127.0.2.2:7401", postgres: "127.0.2.2:5432", data_dir: /srv/db2}
    records:
      - {name: db.dr.example.com, ttl: 5s, target: primary}

drills:
  rehearsal: {service: orders, kind: rehearsal, schedule: "@daily"}
  quarterly: {service: orders, kind: switchover, to: fortaleza, expect: {rto: 10s, rpo: 0s}}

  lose-the-leader:                   # clients should not notice
    service: orders
    kind: game-day
    fault: {kind: kill-leader}
    expect: {rto: 0s, rpo: 0s, error_rate: 0%}

  slow-payments:                     # something that the application calls is slow
    service: orders
    kind: game-day
    fault: {kind: latency, toxiproxy: "http://127.0.1.3:8474", proxy: card-gateway, latency: 400ms, duration: 5m}
    expect: {rto: 0s}
    abort: {burn_rate: 20}

  split-brain:                       # the primary is cut off, and clients can still reach it
    service: orders
    kind: game-day
    steady:
      for: 30s
      checks: [{name: quiet, kind: sql, sql: "select count(*) < 20 from pg_stat_activity where state = 'active'"}]
    fault: {kind: isolate, duration: 2m}
    expect: {rto: 15s, rpo: 0s}
