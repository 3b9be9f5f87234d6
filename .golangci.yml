version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, misspell, nilerr, unconvert, unparam]
  settings:
    misspell:
      ignore-rules: [rela] # ELF relocations
    # Data flows one way, as docs/internals/how-it-works.md draws it.
    depguard:
      rules:
        snapshot:
          files: ["${base-path}/snapshot/**", "!$test"]
          deny: [{pkg: github.com/pdbg/pdbg, desc: the data model imports nothing of ours}]
        attach:
          files: ["${base-path}/attach/**", "!$test"]
          list-mode: lax
          allow: [github.com/pdbg/pdbg/attach, github.com/pdbg/pdbg/internal/base/procfs, github.com/pdbg/pdbg/internal/base/ptrace, github.com/pdbg/pdbg/snapshot]
          deny: [{pkg: github.com/pdbg/pdbg, desc: attach knows nothing of MPI}]
        plugins:
          files: ["${base-path}/msgq/**", "${base-path}/plugins/**", "!$test"]
          list-mode: lax
          allow: [github.com/pdbg/pdbg/msgq, github.com/pdbg/pdbg/plugins, github.com/pdbg/pdbg/internal/base/usercache, github.com/pdbg/pdbg/internal/classes, github.com/pdbg/pdbg/internal/commlib, github.com/pdbg/pdbg/snapshot]
          deny: [{pkg: github.com/pdbg/pdbg, desc: plug-ins see a rank through msgq alone}]
        commlib:
          files: ["${base-path}/internal/commlib/**", "!$test"]
          list-mode: lax
          allow: [github.com/pdbg/pdbg/snapshot]
          deny: [{pkg: github.com/pdbg/pdbg, desc: a library's description serves every layer}]
        before-words:
          files: ["${base-path}/diagnose/internal/**", "!${base-path}/diagnose/internal/explain/**", "!$test"]
          deny:
            - {pkg: github.com/pdbg/pdbg/internal/wording, desc: words come last}
            - {pkg: fmt, desc: words come last}
        after-the-snapshot:
          files: ["${base-path}/diagnose/**", "${base-path}/ui/**", "!$test"]
          deny:
            - {pkg: github.com/pdbg/pdbg/agent, desc: this works on saved snapshots too}
            - {pkg: github.com/pdbg/pdbg/attach, desc: this works on saved snapshots too}
            - {pkg: github.com/pdbg/pdbg/plugins, desc: this works on saved snapshots too}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
