# scripts/dist sets the variables, and runs nfpm in the root of the checkout.
name: failoverd
arch: ${ARCH}
version: ${DEB_VERSION}
version_schema: none
section: database
priority: optional
maintainer: The failoverd project
description: |
  multi-region failover for PostgreSQL, with never two primaries
  failoverd probes every region, fences a lost primary, promotes a standby,
  scales capacity and changes DNS. It also takes backups, tests that they
  restore, and runs drills. drctl is its command line.
depends: [passwd]
recommends: [ca-certificates]
# Not recommended: a server's host needs none, and Debian's package starts a database.
suggests: [postgresql]
umask: 0o022

contents:
  - {src: "dist/linux-${ARCH}/failoverd", dst: /usr/bin/failoverd, expand: true}
  - {src: "dist/linux-${ARCH}/drctl", dst: /usr/bin/drctl, expand: true}
  - {src: deploy/systemd/*.service, dst: /usr/lib/systemd/system/}
  - {dst: /etc/failoverd, type: dir}
  - {src: "${STAGE}/bash", dst: /usr/share/bash-completion/completions/drctl, expand: true}
  - {src: "${STAGE}/zsh", dst: /usr/share/zsh/vendor-completions/_drctl, expand: true}
  - {src: "${STAGE}/fish", dst: /usr/share/fish/vendor_completions.d/drctl.fish, expand: true}
  - {src: docs/failoverd.schema.json, dst: /usr/share/failoverd/failoverd.schema.json}
  - {src: deploy/prometheus, dst: /usr/share/failoverd/prometheus, type: tree}
  - {src: deploy/grafana, dst: /usr/share/failoverd/grafana, type: tree}
  - {src: deploy/kubernetes, dst: /usr/share/failoverd/kubernetes, type: tree}
  # For the manual's links.
  - {src: ../../failoverd, dst: /usr/share/doc/failoverd/deploy, type: symlink}
  - {src: CHANGELOG.md, dst: /usr/share/doc/failoverd/CHANGELOG.md}
  - {src: CONTRIBUTING.md, dst: /usr/share/doc/failoverd/CONTRIBUTING.md}
  - {src: README.md, dst: /usr/share/doc/failoverd/README.md}
  - {src: docs, dst: /usr/share/doc/failoverd/docs, type: tree}
  - {src: examples, dst: /usr/share/doc/failoverd/examples, type: tree}

scripts:
  postinstall: deploy/deb/postinst
  preremove: deploy/deb/prerm
  postremove: deploy/deb/postrm

deb:
  compression: gzip
