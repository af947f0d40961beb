version: "2"
run:
  build-tags: [real]
  timeout: 20m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, durationcheck, errorlint, misspell, nolintlint, rowserrcheck, unconvert, wastedassign]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
