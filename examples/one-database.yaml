# One PostgreSQL database with a standby in a second region, and a witness in a
# third. Every address is a loopback one, so that it runs on one Linux machine.
# docs/configuration.md describes every key.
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
    failover: {mode: automatic, lease: 5s, cooldown: 15m}
    database:
      parameters: {max_connections: 200}
      hba: ["host all app 127.0.0.0/8 scram-sha-256"]
      nodes:
        db1: {region: sao-paulo, address: "127.0.1.2:7401", postgres: "127.0.1.2:5432", data_dir: /srv/db1}
        db2: {region: fortaleza, address: "127.0.2.2:7401", postgres: "127.0.2.2:5432", data_dir: /srv/db2}
    records:
      - {name: db.dr.example.com, ttl: 5s, target: primary}
