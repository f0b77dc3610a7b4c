# A ticketing platform: three classes of service, a storefront in both regions, a
# runbook of its own, and somebody to page. docs/strategies.md explains the choices.
cluster: boxoffice

regions:
  sao-paulo: {jurisdiction: BR}
  fortaleza: {jurisdiction: BR}
  virginia: {jurisdiction: US}

servers:
  s1: {region: sao-paulo, address: "10.1.0.1:7400", dns: "10.1.0.1:53"}
  s2: {region: fortaleza, address: "10.2.0.1:7400", dns: "10.2.0.1:53"}
  s3: {region: virginia, address: "10.3.0.1:7400", dns: "10.3.0.1:53"}

zones:
  dr.example.com: {provider: builtin, resolvers: ["10.2.0.2:53"]}

repositories:
  vault:
    region: fortaleza
    s3: {bucket: boxoffice-backups, region: sa-east-1, object_lock: {mode: compliance, retain: 35d}}
  mirror: {region: sao-paulo, path: /srv/backups}   # catalog's home is fortaleza, so it needs one elsewhere

notifications:
  pager: {driver: pagerduty, secret_file: pagerduty.key}
  chat: {driver: slack, secret_env: SLACK_URL, on: [all]}

classes:
  payments:
    objectives: {rpo: 0s, rto: 15m, availability: 99.99%}
    strategy: warm-standby
    durability: sync-strict
    residency: [BR]
    failover: {mode: automatic}
  catalog:
    objectives: {rpo: 1h, rto: 1h}
    strategy: pilot-light
    failover: {mode: approval, approval_timeout: 15m, on_timeout: approve}
  analytics:
    objectives: {rpo: 24h, rto: 2d, availability: 99%}
    strategy: backup-restore

runbooks:
  catalog-failover:
    steps:
      - {kind: fence}
      - {kind: promote}
      - {id: refresh, kind: sql, database: catalog, sql: refresh materialized view seats_left}
      - {kind: scale, needs: []}
      - id: warm-cache
        kind: http
        needs: [refresh, scale]
        method: POST
        url: {sao-paulo: "http://10.1.2.3:8080/warm", fortaleza: "http://10.2.2.3:8080/warm"}
        deadline: 5m
        on_failure: continue
      - {kind: dns}
      - {kind: verify}
      - {kind: notify, to: [chat], message: The catalog has moved. Its search index will be stale for a while.}

services:
  payments:
    class: payments
    home: sao-paulo
    database:
      nodes:                         # two standbys, so that commits go on after a failover
        pay1: {region: sao-paulo, address: "10.1.1.1:7401", postgres: "10.1.1.1:5432", data_dir: /srv/pg/data}
        pay2: {region: fortaleza, address: "10.2.1.1:7401", postgres: "10.2.1.1:5432", data_dir: /srv/pg/data}
        pay3: {region: fortaleza, address: "10.2.1.2:7401", postgres: "10.2.1.2:5432", data_dir: /srv/pg/data}
    records: [{name: payments-db.dr.example.com, target: primary}]
    backup: {repositories: [vault]}

  catalog:
    class: catalog
    home: fortaleza
    runbooks: {failover: catalog-failover}
    database:
      nodes:
        cat1: {region: fortaleza, address: "10.2.2.1:7401", postgres: "10.2.2.1:5432", data_dir: /srv/pg/data}
        cat2: {region: sao-paulo, address: "10.1.2.1:7401", postgres: "10.1.2.1:5432", data_dir: /srv/pg/data}
    probes: [{http: {sao-paulo: "http://10.1.2.3:8080/ready", fortaleza: "http://10.2.2.3:8080/ready"}}]
    records:
      - {name: catalog-db.dr.example.com, target: primary}
      - {name: catalog.dr.example.com, targets: {sao-paulo: 10.1.2.3, fortaleza: 10.2.2.3}}
    capacity: [{driver: command, run: scale-catalog, headroom: quota-left, active: 6}]
    backup: {repositories: [vault, mirror]}
    readiness:
      checks: [{name: image, kind: command, run: image-is-there, args: [catalog]}]

  analytics:
    class: analytics
    home: sao-paulo
    database:
      nodes:
        bi1: {region: sao-paulo, address: "10.1.3.1:7401", postgres: "10.1.3.1:5432", data_dir: /srv/pg/data}
        bi2: {region: fortaleza, address: "10.2.3.1:7401", postgres: "10.2.3.1:5432", data_dir: /srv/pg/data}
    records: [{name: analytics-db.dr.example.com, ttl: 1m, target: primary}]
    backup: {repositories: [vault]}

  storefront:
    home: sao-paulo
    strategy: active-active
    depends_on: [payments, catalog]
    failover: {mode: automatic}
    probes: [{http: {sao-paulo: "http://10.1.4.1:8080/ready", fortaleza: "http://10.2.4.1:8080/ready"}}]
    records:
      - name: www.dr.example.com
        targets: {sao-paulo: 10.1.4.1, fortaleza: 10.2.4.1}
        weights: {sao-paulo: 3, fortaleza: 1}

drills:
  nightly: {service: payments, kind: rehearsal, schedule: "0 3 * * *", time_zone: America/Sao_Paulo}
  quarterly: {service: payments, kind: switchover, to: fortaleza, expect: {rto: 10s}}
