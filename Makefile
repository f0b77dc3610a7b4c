# Tools that the machine lacks are installed into .tools/.
WITH_POSTGRES := scripts/with-postgres
LINTER := .tools/lint/bin/golangci-lint
# The linter's cache names files by their full path, and misjudges those of another checkout that has gone.
LINT_CACHE := $(HOME)/.cache/golangci-lint/$(firstword $(shell echo '$(CURDIR)' | cksum))
MINIO := .tools/minio/bin/minio
POSTGRES_18 := .tools/postgres18/bin/postgres
KUBERNETES := .tools/kubernetes/bin/kube-apiserver
TOXIPROXY := .tools/toxiproxy/server
NODE_POSTGRES := .tools/node-postgres/node_modules/pg

# E2E passes flags to the end-to-end tests: make e2e E2E='-v -run Partition'
E2E ?=

# Only the race detector needs cgo, so everything else shares one build cache.
GO := CGO_ENABLED=0 go
# The AWS SDK takes minutes to compile with optimisation.
UNOPTIMISED := '-gcflags=github.com/aws/...=-N -l'
# The race detector makes zstd's loops many times slower.
UNWATCHED := -gcflags=github.com/klauspost/...=-race=false

.PHONY: build demo test tools lint unit e2e e2e-all e2e-18 e2e-upgrade test-kubernetes sim sim-bugs fuzz bench

build:
	$(GO) build -o bin/ ./cmd/failoverd ./cmd/drctl

demo: build
	@$(WITH_POSTGRES) bin/drctl lab demo

# One after the other, also under -j: the labs' leases need the processor.
test:
	$(MAKE) -j2 tools build
	$(MAKE) lint
	$(MAKE) unit
	$(MAKE) e2e

tools: $(LINTER) $(MINIO) $(POSTGRES_18)
	@scripts/install-test-tools

lint: $(LINTER)
	@unformatted=$$(gofmt -l $$(go list -tags e2e -f '{{.Dir}}' ./...) | sort -u); \
	if [ -n "$$unformatted" ]; then echo "run gofmt -w on:"; echo "$$unformatted"; exit 1; fi
	$(GO) vet -tags e2e,failpoints ./...
	CGO_ENABLED=0 GOLANGCI_LINT_CACHE=$(LINT_CACHE) $(LINTER) run
	GOOS=darwin $(GO) build -gcflags='all=-N -l' -o /dev/null ./cmd/drctl

unit: $(MINIO)
	@scripts/install-test-tools
	$(WITH_POSTGRES) go test $$(scripts/race-flag) $(UNOPTIMISED) $(UNWATCHED) -vet=off -p 4 -skip=PlantedBug ./...
	GOGC=800 $(GO) test ./internal/testkit/sim -schedules=500
	$(GO) test ./internal/config -run=TestShape

e2e: $(MINIO) $(POSTGRES_18)
	@scripts/install-test-tools
	$(WITH_POSTGRES) env $(GO) test -tags e2e -count=1 -parallel=5 -timeout=15m -short ./e2e $(E2E)

e2e-all: $(TOXIPROXY) $(NODE_POSTGRES)
	@scripts/install-test-tools unbound haproxy pgbouncer drivers
	$(MAKE) e2e E2E="-short=false -timeout=1h $(E2E)"

e2e-18: $(POSTGRES_18)
	FAILOVERD_PG_BIN=$(CURDIR)/$(dir $(POSTGRES_18)) $(MAKE) e2e

# The commit of the last release.
RELEASED ?= 2ac3b14
e2e-upgrade:
	rm -rf .tools/released && mkdir -p .tools/released && git archive $(RELEASED) | tar -x -C .tools/released
	cd .tools/released && $(GO) build -buildvcs=false -o bin/ ./cmd/failoverd ./cmd/drctl
	FAILOVERD_EARLIER=$(CURDIR)/.tools/released/bin $(MAKE) e2e E2E="-run RollingUpgrade $(E2E)"

test-kubernetes: $(KUBERNETES)
	FAILOVERD_KUBE_BIN=$(CURDIR)/$(dir $(KUBERNETES)) go test -count=1 -v -run TestRealKubernetes ./internal/provider/capacity

# make sim SEED=7 tells one schedule's story, and BUG=stale-data plants a bug in it. make sim-bugs only looks for the planted bugs.
SCHEDULES ?= 100000
SIM = $(if $(SEED),-run=Story -seed=$(SEED) -bug=$(BUG),-skip=Story -schedules=$(SCHEDULES) -blind)
sim:
	GOGC=800 $(GO) test -count=1 -timeout=0 -v ./internal/testkit/sim $(SIM)

sim-bugs:
	GOGC=800 $(GO) test -count=1 -v ./internal/testkit/sim -run=PlantedBug

# make fuzz FUZZ=Requests FUZZTIME=10m runs only the targets whose names begin so, for longer.
FUZZ ?=
FUZZTIME ?= 1m
fuzz:
	@grep -ro --include='*_test.go' --exclude-dir=.tools '^func Fuzz$(FUZZ)[A-Za-z]*' . | sort | while IFS=': ' read -r file _ target; do \
		echo "$$target"; \
		$(GO) test -run='^$$' -fuzz="^$$target\$$" -fuzztime=$(FUZZTIME) -fuzzminimizetime=20x $$(dirname $$file) || exit; \
	done

# BENCH picks benchmarks: make bench BENCH=RegionLoss/far
BENCH ?= .

bench:
	@scripts/install-test-tools etcd patroni pg_autoctl tini dnsperf haproxy pgbouncer
	$(WITH_POSTGRES) env $(GO) test -tags e2e -run='^$$' -bench='$(BENCH)' -benchtime=1x -timeout=90m -v ./e2e $(E2E)
	$(WITH_POSTGRES) env $(GO) test -run='^$$' -bench='$(BENCH)' -benchtime=1x -timeout=30m ./backup/restore

# CHAOS and ALARMS pass flags: make chaos CHAOS='-chaos.seed 7 -chaos.only disk'
.PHONY: chaos alarms
chaos:
	cd e2e && ../$(WITH_POSTGRES) env $(GO) test -tags e2e -timeout=2h -v -run '^TestChaos$$' -chaos.faults 200 $(CHAOS)

alarms:
	cd e2e && ../$(WITH_POSTGRES) env $(GO) test -tags e2e -timeout=2h -v -run '^Test(NoAlarm|AlarmLevel)' -alarm.for 15m $(ALARMS)

# make histories HISTORIES=1 FIRST=7 repeats the history with the seed 7.
HISTORIES ?= 100
FIRST ?= 1
.PHONY: histories
histories:
	cd e2e && ../$(WITH_POSTGRES) env $(GO) test -tags e2e -timeout=4h -parallel=2 -v -run '^TestHistories$$' -histories $(HISTORIES) -histories.seed $(FIRST)

# make sweep ONLY='^ssl' tries only the settings whose names match, and SWEEP passes flags: SWEEP=-sweep.halve=false
ONLY ?= .
.PHONY: sweep
sweep:
	cd e2e && ../$(WITH_POSTGRES) env $(GO) test -tags e2e -timeout=2h -parallel=2 -v -run '^TestSweep$$' -sweep.only '$(value ONLY)' $(SWEEP)

# make dist VERSION=v1.2.3 names a release. The two tests need root; see docs/install.md.
NFPM := .tools/nfpm/bin/nfpm
VM := .tools/vm
.PHONY: dist test-dist test-systemd
dist: $(NFPM)
	scripts/dist $(NFPM)

test-dist: dist
	$(WITH_POSTGRES) deploy/test/installs

test-systemd: dist $(VM)/disk
	deploy/test/systemd $(VM)

$(NFPM):
	GOBIN=$(CURDIR)/$(dir $@) $(GO) install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.45.2

$(VM)/disk:
	deploy/test/make-vm $(VM)

$(LINTER): scripts/install-linter
	scripts/install-linter $(CURDIR)/.tools/lint
	@touch $@

$(MINIO):
	scripts/conda-install $(CURDIR)/.tools/minio minio-server

$(POSTGRES_18):
	scripts/conda-install $(CURDIR)/.tools/postgres18 postgresql=18

$(KUBERNETES):
	scripts/conda-install $(CURDIR)/.tools/kubernetes kubernetes-server=1.34 etcd

$(NODE_POSTGRES):
	@scripts/install-test-tools npm
	npm install --prefix .tools/node-postgres --ignore-scripts --no-audit --no-fund pg@8.16.3

$(TOXIPROXY):
	GOBIN=$(CURDIR)/$(dir $@) go install github.com/Shopify/toxiproxy/v2/cmd/server@v2.11.0

# Rewrites the schema, and the generated parts of docs/. One at a time, since two packages write to one page.
.PHONY: generate
generate:
	FAILOVERD_GENERATE=1 $(GO) test -p 1 -count=1 -run '^TestGenerated' ./internal/config ./internal/ui/cli ./cmd/failoverd ./internal/platform/metrics ./internal/server

# Rewrites the output of drctl that the manual shows, from a lab.
.PHONY: samples
samples:
	FAILOVERD_GENERATE=1 $(MAKE) e2e E2E='-run ManualShowsRealOutput'
