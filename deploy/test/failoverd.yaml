# The cluster of ./guest. An emulated machine is slow, so there is one server, and the leases are long.
cluster: boxoffice
regions: {sao-paulo: {}, fortaleza: {}, virginia: {}}
servers:
  s1: {region: virginia, address: "127.0.3.1:7400", dns: "127.0.3.1:53"}
zones:
  dr.example.com: {provider: builtin}
repositories:
  main: {path: /srv/backups, region: fortaleza}
services:
  orders:
    home: sao-paulo
    objectives: {rto: 5m, rpo: 2m}
    failover: {mode: automatic, lease: 30s}
    database:
      nodes:
        db1: {region: sao-paulo, address: "127.0.1.2:7401", postgres: "127.0.1.2:5433", data_dir: /srv/pg/db1}
        db2: {region: fortaleza, address: "127.0.2.2:7401", postgres: "127.0.2.2:5433", data_dir: /srv/pg/db2}
    records:
      - {name: db.dr.example.com, ttl: 5s, target: primary}
    capacity:
      - {driver: command, run: scale, active: 10, standby: 2}
    backup:
      repositories: [main]
      verify: {node: db2}
  # The database that Debian's package made.
  debian:
    home: sao-paulo
    database:
      nodes:
        db3: {region: sao-paulo, address: "127.0.0.1:7401", postgres: "127.0.0.1:5432", data_dir: /var/lib/postgresql/15/main}
