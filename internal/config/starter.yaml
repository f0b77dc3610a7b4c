# yaml-language-server: $schema=failoverd.schema.json
#
# One PostgreSQL database with a standby in a second region, and a third region that only votes.
# The addresses are loopback ones, so it runs on one Linux machine: put in those of your hosts.
# To turn an example on, remove the "#> " from its lines. Check the file with: drctl validate
#
# This file holds no secrets. It names a file or an environment variable on the host instead.

cluster: my-cluster                  # goes into every certificate, so choose it now

# A region is a set of hosts that can be lost together.
regions:
  east: {}
  west: {}
  witness: {}

# Servers watch, decide and answer DNS. With one in each of three regions, any one can be lost.
servers:
  s1: {region: east, address: "127.0.1.1:7400", dns: "127.0.1.1:5353"}
  s2: {region: west, address: "127.0.2.1:7400", dns: "127.0.2.1:5353"}
  s3: {region: witness, address: "127.0.3.1:7400", dns: "127.0.3.1:5353"}

# Delegate the zone to the servers, whose dns port must then be 53.
# Or leave it where it is, with the provider route53, rfc2136 or command.
zones:
  dr.example.com: {provider: builtin}

# Backups go to a directory that every database host has mounted, or to s3: {bucket: NAME}.
#> repositories:
#>   main: {path: /mnt/backups, region: west}

# Who is told when a service is down or blocked. Every server needs the secret.
#> notifications:
#>   on-call: {driver: pagerduty, secret_file: pagerduty.key}

services:
  orders:
    home: east                       # where the primary starts
    objectives: {rto: 1m, rpo: 30s}  # the longest outage, and the most writing time that may be lost
    failover:
      mode: manual                   # or automatic, or approval
      lease: 10s                     # how long a primary that is cut off goes on, and a failover waits
    database:
      # Each commit waits for the standby, so a failover loses none. With async it does not wait.
      #> durability: async
      hba: ["host all app 127.0.0.0/8 scram-sha-256"]  # who may connect
      #> parameters: {max_connections: 200}
      # An agent runs on each node, as the owner of data_dir. Empty directories get a new
      # database. One that is there already is left alone until: drctl adopt orders
      nodes:
        db1: {region: east, address: "127.0.1.2:7401", postgres: "127.0.1.2:5432", data_dir: /srv/db1}
        db2: {region: west, address: "127.0.2.2:7401", postgres: "127.0.2.2:5432", data_dir: /srv/db2}
    records:
      - {name: db.dr.example.com, target: primary}  # what clients connect to
    #> backup: {repositories: [main]}

# A rehearsal tries the failover without touching production: drctl drill run weekly
#> drills:
#>   weekly: {service: orders, kind: rehearsal, schedule: "0 10 * * 2"}
