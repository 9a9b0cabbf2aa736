version: "2"

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usetesting
  exclusions:
    presets:
      - std-error-handling
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point one way: cmd -> cli, server -> ops -> the kinds -> store.
    depguard:
      rules:
        bbolt-stays-in-store:
          files: ["$all", "!${base-path}/store/*.go", "!${base-path}/mutlog/bench_test.go"]
          deny:
            - pkg: go.etcd.io/bbolt
              desc: only store may import bbolt, and the benchmark that races it
        unsafe-stays-in-mapped:
          files: ["$all", "!${base-path}/internal/engine/mapped/unsafe.go"]
          deny:
            - pkg: unsafe
              desc: every cast lives in internal/engine/mapped/unsafe.go
        arrow-stays-in-parquet:
          files: ["$all", "!${base-path}/internal/format/parquet/*.go"]
          deny:
            - pkg: github.com/apache
              desc: only internal/format/parquet may import Arrow and Thrift
        aws-stays-in-cloud:
          files: ["$all", "!${base-path}/internal/remote/cloud/*.go", "!${base-path}/bench/**"]
          deny:
            - pkg: github.com/aws
              desc: only internal/remote/cloud may import the AWS SDK, and the benchmark that races it
        only-clients-link-cloud:
          files: ["$all", "!$test", "!${base-path}/cloud/*.go", "!${base-path}/internal/cli/*.go", "!${base-path}/bench/**", "!${base-path}/examples/**"]
          deny:
            - { pkg: github.com/ladle/ladle/cloud, desc: too heavy for a public package }
            - { pkg: github.com/ladle/ladle/internal/remote/cloud, desc: too heavy for a public package }
        cmd-calls-cli:
          list-mode: strict
          files: ["${base-path}/cmd/**", "!$test"]
          allow:
            - $gostd
            - github.com/ladle/ladle/internal/cli
        front-ends-call-ops:
          files: ["${base-path}/internal/cli/**", "${base-path}/internal/service/server/**", "${base-path}/internal/ui/**", "!$test"]
          deny:
            - &graph { pkg: github.com/ladle/ladle/graph, desc: only ops may import a kind }
            - &replay { pkg: github.com/ladle/ladle/replay, desc: only ops may import a kind }
            - &mutlog { pkg: github.com/ladle/ladle/mutlog, desc: only ops may import a kind }
            - &text { pkg: github.com/ladle/ladle/text, desc: only ops may import a kind }
            - { pkg: github.com/ladle/ladle/tables, desc: only ops may import a kind }
        ops-is-below-front-ends:
          files: ["${base-path}/internal/ops/**"]
          deny:
            - &cli { pkg: github.com/ladle/ladle/internal/cli, desc: imports point towards store }
            - &server { pkg: github.com/ladle/ladle/internal/service/server, desc: imports point towards store }
        libraries-are-below-ops:
          files:
            - $all
            - "!$test"
            - "!${base-path}/cmd/**"
            - "!${base-path}/bench/**"
            - "!${base-path}/examples/**"
            - "!${base-path}/internal/cli/**"
            - "!${base-path}/internal/service/server/**"
            - "!${base-path}/internal/service/client/**"
            - "!${base-path}/internal/ops/**"
            - "!${base-path}/internal/ui/**"
            - "!${base-path}/internal/format/parquet/**"
            - "!${base-path}/internal/format/textfile/**"
            - "!${base-path}/tables/**"
          deny:
            - *cli
            - *server
            # With "$", a kind may still import its own subpackages.
            - { pkg: github.com/ladle/ladle/graph$, desc: only ops may import a kind }
            - { pkg: github.com/ladle/ladle/replay$, desc: only ops may import a kind }
            - { pkg: github.com/ladle/ladle/mutlog$, desc: only ops may import a kind }
            - { pkg: github.com/ladle/ladle/text$, desc: only ops may import a kind }
            - { pkg: github.com/ladle/ladle/internal/ops, desc: imports point towards store }
            - { pkg: github.com/spf13/pflag, desc: flags belong to the command line }
            - { pkg: github.com/schollz/progressbar, desc: too heavy for a public package }
            - { pkg: github.com/prometheus, desc: too heavy for a public package }
        tables-are-below-ops:
          files: ["${base-path}/tables/**"]
          deny:
            - *cli
            - *server
            - { pkg: github.com/ladle/ladle/internal/ops, desc: imports point towards store }
        public-packages-stay-light:
          files: ["${base-path}/graph/**", "${base-path}/tensor/**", "${base-path}/replay/**", "${base-path}/mutlog/**", "${base-path}/text/**", "${base-path}/tables/**"]
          deny:
            - { pkg: github.com/ladle/ladle/internal/format/parquet, desc: too heavy for a public package }
            - { pkg: github.com/ladle/ladle/internal/format/rowfile, desc: too heavy for a public package }
        base-imports-nothing-above:
          files: ["${base-path}/internal/base/**"]
          deny:
            - &format { pkg: github.com/ladle/ladle/internal/format, desc: imports point down }
            - &service { pkg: github.com/ladle/ladle/internal/service, desc: imports point down }
            - { pkg: github.com/ladle/ladle/store, desc: imports point down }
        engine-reads-no-files:
          files: ["${base-path}/internal/engine/**", "${base-path}/store/**"]
          deny:
            - *format
            - *service
        formats-are-below-the-service:
          files: ["${base-path}/internal/format/**"]
          deny:
            - *service
        store-knows-no-kind:
          files: ["${base-path}/store/**", "!${base-path}/store/example_test.go"]
          deny:
            - *graph
            - *replay
            - *mutlog
            - *text
            - { pkg: github.com/ladle/ladle/tensor, desc: store knows no kind }

formatters:
  enable:
    - gofmt
    - goimports
