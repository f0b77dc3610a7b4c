# One image for a server, an agent, drctl and the lab. See docs/install.md.
FROM --platform=$BUILDPLATFORM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath \
	-ldflags "-s -w -X $(go list -m)/internal/platform/version.release=$VERSION" -o /out/ ./cmd/failoverd ./cmd/drctl

FROM debian:12-slim
# The user comes first so that its id, which owns the volumes, never changes.
RUN groupadd --system --gid 999 postgres \
	&& useradd --system --uid 999 --gid postgres --home-dir /var/lib/postgresql postgres \
	&& export DEBIAN_FRONTEND=noninteractive \
	&& apt-get update \
	&& apt-get install --yes --no-install-recommends ca-certificates postgresql-common tini \
	&& echo 'create_main_cluster = false' >>/etc/postgresql-common/createcluster.conf \
	&& apt-get install --yes --no-install-recommends postgresql \
	&& rm -rf /var/lib/apt/lists/* /etc/ssl/private/ssl-cert-snakeoil.key
COPY --from=build /out/ /usr/local/bin/
COPY deploy/docker/run-agent /usr/local/bin/
USER 999:999
ENTRYPOINT ["tini", "-g", "--"]
CMD ["drctl", "--help"]
