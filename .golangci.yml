version: "2"
run:
  build-tags: [slow]
linters:
  default: standard
  enable:
    [
      bodyclose,
      copyloopvar,
      errorlint,
      gocritic,
      intrange,
      misspell,
      modernize,
      nilerr,
      revive,
      unconvert,
      unparam,
      usestdlibvars,
    ]
  settings:
    errcheck:
      exclude-functions: ["(*github.com/coder/websocket.Conn).CloseNow"]
    misspell:
      ignore-rules: [cancelled, cancelling]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/berth-run/berth]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
