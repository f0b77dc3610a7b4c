version: "2"

run:
  build-tags: [e2e]
  allow-parallel-runners: true

linters:
  default: standard
  enable: [depguard, durationcheck, errorlint, misspell, nolintlint, unconvert, usestdlibvars, wastedassign]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    depguard:
      rules:
        pure:
          files:
            - "**/fencing/*.go"
            - "**/internal/core/state/*.go"
            - "**/internal/core/policy/*.go"
            - "**/internal/core/readiness/*.go"
            - "**/internal/core/evidence/*.go"
            - "**/internal/core/wal/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/hashicorp/raft, desc: pure code knows nothing of Raft}
            - {pkg: github.com/jackc/pgx, desc: pure code runs no SQL}
            - {pkg: database/sql, desc: pure code runs no SQL}
            - {pkg: net$, desc: pure code does no I/O}
            - {pkg: net/http, desc: pure code does no I/O}
            - {pkg: os, desc: pure code does no I/O}
        public:
          files:
            - "**/backup/**"
            - "**/detector/**"
            - "**/dnsctl/**"
            - "**/fencing/**"
            - "**/runbooks/**"
          deny:
            - {pkg: github.com/failoverd/failoverd/internal/server, desc: public packages do not import their users}
            - {pkg: github.com/failoverd/failoverd/internal/agent, desc: public packages do not import their users}
            - {pkg: github.com/failoverd/failoverd/internal/ui/cli, desc: public packages do not import their users}
  exclusions:
    rules:
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(.*\)$'

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
