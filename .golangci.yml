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
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    gocritic:
      disabled-checks:
        - dupSubExpr # cgo's pointer checks
        - underef # cgo
    depguard:
      rules:
        # Imports point down the table in docs/architecture.md. Each rule denies imports of one folder.
        # For a command, the last pattern lists the folders that may import it.
        cli:
          deny: [pkg: gocomm/internal/cli]
          files: ["**/internal/**", "!$test", "!**/internal/{e2e,cli}/**"]
        nccltests:
          deny: [pkg: gocomm/internal/nccltests]
          files: ["**/internal/**", "!$test", "!**/internal/{e2e,cli,nccltests}/**"]
        bench:
          deny: [pkg: gocomm/internal/bench]
          files: ["**/internal/**", "!$test", "!**/internal/{e2e,cli,nccltests,bench}/**"]
        check:
          deny: [pkg: gocomm/internal/check]
          files: ["**/internal/**", "!$test", "!**/internal/{e2e,cli,report,check}/**"]
        analyze:
          deny: [pkg: gocomm/internal/analyze]
          files: ["**/internal/**", "!$test", "!**/internal/{e2e,cli,analyze}/**"]
        predict:
          deny: [pkg: gocomm/internal/predict]
          files: ["**/internal/**", "!$test", "!**/internal/{e2e,cli,analyze,predict}/**"]
        plan:
          deny: [pkg: gocomm/internal/plan]
          files: ["**/internal/**", "!$test", "!**/internal/{e2e,cli,plan}/**"]
        report:
          deny: [pkg: gocomm/internal/report]
          files: ["**/internal/**", "!$test", "!**/internal/{e2e,cli,report}/**"]
        # Below the commands, a rule lists instead the folders under its own, which may not import it.
        measure:
          deny: [pkg: gocomm/internal/measure]
          files: ["!$test", "**/internal/{gate,workload,results,topo,backend,job,input,coll,words,fault}/**"]
        gate:
          deny: [pkg: gocomm/internal/gate]
          files: ["!$test", "**/internal/{workload,results,topo,backend,job,input,coll,words,fault}/**"]
        workload:
          deny: [pkg: gocomm/internal/workload]
          files: ["!$test", "**/internal/{results,topo,backend,job,input,coll,words,fault}/**"]
        results:
          deny: [pkg: gocomm/internal/results]
          files: ["!$test", "**/internal/{topo,backend,job,input,coll,words,fault}/**"]
        topo:
          deny: [pkg: gocomm/internal/topo]
          files: ["!$test", "**/internal/{backend,job,input,coll,words,fault}/**"]
        backend:
          deny: [pkg: gocomm/internal/backend]
          files: ["!$test", "**/internal/{job,input,coll,words,fault}/**"]
        job:
          deny: [pkg: gocomm/internal/job]
          files: ["!$test", "**/internal/{input,coll,words,fault}/**"]
        input:
          deny: [pkg: gocomm/internal/input]
          files: ["!$test", "**/internal/{coll,words,fault}/**"]
        coll:
          deny: [pkg: gocomm/internal/coll]
          files: ["!$test", "**/internal/{words,fault}/**"]
        leaves:
          files: ["!$test", "**/internal/{words,fault}/**"]
          deny: [pkg: gocomm]
        pure-topology:
          files: ["!$test", "**/internal/topo/*.go"]
          allow: [cmp, fmt, maps, math, reflect, regexp, slices, strconv, strings, gocomm/internal/words]
        bindings:
          files: ["**/{mpi,cuda,nccl}/*.go", "!$test"]
          allow: [$gostd, C, gocomm/cuda, gocomm/internal/coll/dtype, gocomm/internal/backend/dl, gocomm/internal/job/launcher]
        arithmetic:
          files: ["**/{bw,costmodel,prefetch}/*.go", "!$test"]
          allow: [$gostd, gocomm/costmodel, gocomm/internal/coll]
        library:
          files: ["**/collectives/*.go", "!$test"]
          allow: [$gostd, gocomm/internal/backend$, gocomm/internal/coll]
        pure-diagnosis:
          files: ["**/internal/check/diagnose/*.go", "!$test"]
          allow: [cmp, fmt, iter, maps, math, regexp, slices, strings, time, gonum.org, gocomm/internal/gate, gocomm/internal/results$, gocomm/internal/topo/fabric, gocomm/internal/results/stats, gocomm/internal/words]
        gpus-only-through-their-backend:
          files: ["$all", "!**/{cuda,nccl}/*.go", "!**/internal/{backend/gpu,e2e}/**"]
          deny: [{pkg: gocomm/cuda}, {pkg: gocomm/nccl}]
        mpi-only-through-its-backend-and-group:
          files: ["$all", "!**/internal/{backend/host,job/bootstrap/mpigroup,e2e}/**"]
          deny: [{pkg: gocomm/mpi}]
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
