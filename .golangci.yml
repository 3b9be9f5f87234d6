version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, nilerr, unconvert, unparam]
  settings:
    misspell:
      ignore-rules: [rela] # ELF relocations
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
