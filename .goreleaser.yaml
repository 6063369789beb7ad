version: 2
project_name: ledgerd

before:
  hooks:
    - sh -c 'mkdir -p completions && for program in ledgerd ledgerctl; do for shell in bash zsh fish; do go run ./cmd/$program completion $shell > completions/$program.$shell || exit; done; done'

builds:
  - &build
    id: ledgerd
    binary: ledgerd
    main: ./cmd/ledgerd
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/replay-ledger/ledgerd/internal/release.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin]
    goarch: [amd64, arm64]
  - <<: *build
    id: ledgerctl
    binary: ledgerctl
    main: ./cmd/ledgerctl

archives:
  - formats: [tar.gz]
    files: [LICENSE, README.md, CHANGELOG.md, docs, deploy, completions]

checksum:
  name_template: checksums.txt

changelog:
  disable: true
