version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - copyloopvar
    - durationcheck
    - gocheckcompilerdirectives
    - gochecknoinits
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    staticcheck:
      checks:
        - all
        - -ST1000 # a package comment in every package, examples too
        - -ST1003 # naming
        - -ST1005 # error strings may start with a field name
        - -QF* # matters of taste
  exclusions:
    presets:
      - std-error-handling # Close, Flush, Print
    rules:
      - path: _test\.go
        linters: [errcheck, usestdlibvars]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
