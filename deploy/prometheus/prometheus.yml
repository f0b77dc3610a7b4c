# A start for Prometheus's own file. Scrape every server, or a lost region takes the alerts with it.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [failoverd.rules.yml]

scrape_configs:
  - job_name: failoverd
    # Keeps failoverd's cluster, service, region and node if the targets have labels of those names.
    honor_labels: true
    static_configs:
      # The health addresses of the servers, and then of the agents, which are optional.
      - targets: ["10.0.1.5:7480", "10.0.2.5:7480", "10.0.3.5:7480"]
      - targets: ["10.0.1.6:7481", "10.0.2.6:7481"]
