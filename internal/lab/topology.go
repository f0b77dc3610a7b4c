package lab

import (
	"strings"
	"text/template"

	"github.com/failoverd/failoverd/internal/lab/tickets"
)

var topologyTemplate = template.Must(template.New("topology").Parse(`cluster: boxoffice

regions:
  sao-paulo: {jurisdiction: BR}
  fortaleza: {jurisdiction: BR}
  virginia: {jurisdiction: US}

servers:
{{- range .Of "server"}}
  {{.Name}}: {region: {{.Region}}, address: "{{$.Address . $.Ports.Server}}", dns: "{{$.Address . $.Ports.DNS}}",
    {{- " "}}health: "{{$.Address . $.Ports.Health}}"}
{{- end}}

zones:
  ` + Zone + `: {provider: builtin}

{{- if .Options.Backups}}
repositories:
  main: {path: {{printf "%q" (.RepositoryDir "main")}}, region: fortaleza}
  mirror: {path: {{printf "%q" (.RepositoryDir "mirror")}}, region: sao-paulo}
{{end}}
{{- range .Of "lone-agent"}}
agents:
  {{.Name}}: {region: {{.Region}}, address: "{{$.Address . $.Ports.Agent}}", bin_dir: {{printf "%q" $.Postgres}}}
{{end}}
{{- range .Of "proxy"}}
proxies:
  {{.Name}}:
    region: sao-paulo
    health: "{{$.Address . $.Ports.Health}}"
    listen:
      - {address: "{{$.Address . $.Ports.Proxy}}", service: ` + string(Service) + `}
      - {address: "{{$.Address . $.Ports.Replica}}", service: ` + string(Service) + `, target: replica, max_lag: 10s}
{{end}}
{{- if .Options.Drills}}
drills:
  rehearsal: {service: ` + string(Service) + `, kind: rehearsal}
  quarterly: {service: ` + string(Service) + `, kind: switchover, to: fortaleza, expect: {rto: 10s}}
  lose-primary: {service: ` + string(Service) + `, kind: game-day, fault: {kind: kill}}
{{end}}
services:
  ` + string(Service) + `:
    home: sao-paulo
    {{- with .Options.Strategy}}
    strategy: {{.}}
    {{- end}}
    objectives: {rto: {{if lt .Options.Lease.Seconds 60.0}}1m{{else}}1h{{end}}, rpo: {{.Options.RPO}}}
    residency: [BR]
    {{- if .Options.Drills}}
    allow_faults: [kill, freeze, isolate, kill-leader]
    {{- end}}
    failover:
      mode: {{.Options.Mode}}
      lease: {{.Options.Lease}}
      {{- with .Options.Cooldown}}
      cooldown: {{.}}
      {{- end}}
      {{- with .Options.RestartBudget}}
      restart_budget: {{.}}
      {{- end}}
    database:
      {{- with .Options.Durability}}
      durability: {{.}}
      {{- end}}
      bin_dir: {{printf "%q" .Postgres}}
      # Small, and with nothing in /dev/shm for a killed instance to leave behind.
      parameters: {shared_buffers: 16MB, max_connections: 50, dynamic_shared_memory_type: mmap}
      hba: ["host ` + tickets.Database + " " + tickets.Role + ` {{.Network.Sources}} trust"]
      nodes:
      {{- range .Of "agent"}}
        {{.Name}}: {region: {{.Region}}, address: "{{$.Address . $.Ports.Agent}}", postgres: "{{$.Address . $.Ports.Postgres}}",
          {{- " "}}health: "{{$.Address . $.Ports.Health}}", data_dir: {{printf "%q" ($.DataDir .)}}}
      {{- end}}
    probes:
      - http:
        {{- range .Of "app"}}
          {{.Region}}: "http://{{$.Address . $.Ports.App}}/ready"
        {{- end}}
    records:
      - {name: ` + DatabaseName + `, ttl: 5s, target: primary}
      - name: ` + AppName + `
        ttl: 5s
        targets:
        {{- range .Of "app"}}
          {{.Region}}: {{$.IP .}}
        {{- end}}
        {{- if eq .Options.Strategy "active-active"}}
        weights: {sao-paulo: 1, fortaleza: 1}
        {{- end}}
{{- if .Options.Strategy.ScalesFromZero}}
    capacity:
      - {driver: command, run: ` + scaleHook + `, active: 1, standby: 0}
{{- end}}
{{- if .Options.Backups}}
    backup:
      repositories: [main, mirror]
      archive_timeout: 10s
{{- end}}
`))

func (l *Lab) topology(options Options) (string, error) {
	type ports struct{ Server, Agent, Health, DNS, Postgres, App, Proxy, Replica uint16 }
	var text strings.Builder
	err := topologyTemplate.Execute(&text, struct {
		*Lab
		Options Options
		Ports   ports
	}{l, options, ports{ServerPort, AgentPort, HealthPort, DNSPort, PostgresPort, AppPort, ProxyPort, ReplicaPort}})
	if err != nil || options.Edit == nil {
		return text.String(), err
	}
	return options.Edit(l, text.String()), nil
}
