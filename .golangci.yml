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
      funlen,
      gocritic,
      intrange,
      lll,
      misspell,
      modernize,
      nestif,
      nilerr,
      revive,
      unconvert,
      unparam,
      usestdlibvars,
    ]
  settings:
    errcheck:
      exclude-functions: ["(*github.com/coder/websocket.Conn).CloseNow"]
    funlen:
      lines: 60
      statements: -1
    lll:
      line-length: 140
      tab-width: 4
    misspell:
      ignore-rules: [cancelled, cancelling]
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go$ # a table of cases is long by nature
        linters: [funlen, lll, nestif]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/berth-run/berth]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
