# Two databases that AWS runs. See docs/managed.md and docs/fencers.md.
cluster: boxoffice

regions:
  virginia: {aws: {region: us-east-1}}
  oregon: {aws: {region: us-west-2}}
  ohio: {aws: {region: us-east-2}}

servers:
  s1: {region: virginia, address: "10.1.0.10:7400", dns: "10.1.0.10:53"}
  s2: {region: oregon, address: "10.2.0.10:7400", dns: "10.2.0.10:53"}
  s3: {region: ohio, address: "10.3.0.10:7400", dns: "10.3.0.10:53"}

zones:
  dr.example.com: {provider: builtin}

services:
  ledger:
    home: virginia
    objectives: {rto: 20m, rpo: 10m}
    failover: {mode: automatic}
    database:
      driver: rds
      login: {user: failoverd, password_file: ledger.password, ca_file: rds-ca.pem}
      regions:
        virginia: {instance: ledger, endpoint: "ledger.virginia.example.com:5432"}
        oregon: {instance: ledger-replica, endpoint: "ledger-replica.oregon.example.com:5432"}
    fencers:
      - driver: security-group
        groups: {virginia: sg-0aaaaaaaaaaaaaaaa, oregon: sg-0bbbbbbbbbbbbbbbb}
        connection_lifetime: 2m
    records:
      - {name: ledger.dr.example.com, target: primary}
    backup:
      verify:
        checks: [{name: has-entries, database: ledger, sql: "select count(*) > 0 from entries"}]

  catalog:
    home: virginia
    objectives: {rto: 20m, rpo: 10m}
    database:
      driver: aurora-global
      global_cluster: catalog
      login: {user: failoverd, password_env: CATALOG_PASSWORD, ca_file: rds-ca.pem}
      regions:
        virginia: {cluster: catalog-east, endpoint: "catalog-east.virginia.example.com:5432"}
        oregon: {cluster: catalog-west, endpoint: "catalog-west.oregon.example.com:5432"}
    records:
      - {name: catalog.dr.example.com, target: primary}
    backup:
      verify: {instance_class: db.r6g.large}
