# The database of one-database.yaml, backed up to a shared directory and to S3,
# with a restore test every month on a host of its own.
# docs/configuration.md describes every key.
cluster: boxoffice

regions:
  sao-paulo: {jurisdiction: BR}
  fortaleza: {jurisdiction: BR}
  virginia: {jurisdiction: US}

servers:
  s1: {region: sao-paulo, address: "127.0.1.1:7400"}
  s2: {region: fortaleza, address: "127.0.2.1:7400"}
  s3: {region: virginia, address: "127.0.3.1:7400"}

repositories:
  main: {path: /srv/backups, region: fortaleza}   # must exist, and be the same share on every host
  vault:
    region: sao-paulo
    s3:
      bucket: boxoffice-backups
      prefix: production
      endpoint: "http://127.0.0.1:9000"           # leave out for AWS
      region: sa-east-1
      credentials_file: vault.credentials         # in the directory of each agent, and of admin
      object_lock: {mode: governance, retain: 35d}

agents:
  tester: {region: fortaleza, address: "127.0.2.4:7401"}

services:
  orders:
    home: sao-paulo
    objectives: {rto: 1m, rpo: 30s}
    residency: [BR]
    failover: {mode: automatic}
    database:
      nodes:
        db1: {region: sao-paulo, address: "127.0.1.2:7401", postgres: "127.0.1.2:5432", data_dir: /srv/db1}
        db2: {region: fortaleza, address: "127.0.2.2:7401", postgres: "127.0.2.2:5432", data_dir: /srv/db2}
    backup:
      repositories: [main, vault]                 # all that is required
      schedule: "30 2 * * *"
      time_zone: America/Sao_Paulo
      retain: 35d
      objectives: {rto: 30m, rpo: 5m}
      verify:
        schedule: "0 4 1 * *"
        node: tester
        scratch_dir: /srv/scratch
        rate_limit: 50MB/s
        checks:
          - {name: has-orders, sql: "select count(*) > 0 from orders"}
