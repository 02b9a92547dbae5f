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
        # Imports point down the table in docs/architecture.md. Each rule denies the folders above its own.
        nccltests:
          files: ["**/internal/nccltests/**", "!$test"]
          deny: [{pkg: gocomm/internal/cli}]
        bench:
          files: ["**/internal/bench/**", "!$test"]
          deny: [{pkg: gocomm/internal/cli}, {pkg: gocomm/internal/nccltests}, {pkg: gocomm/internal/check}, {pkg: gocomm/internal/plan}, {pkg: gocomm/internal/predict}]
        check:
          files: ["**/internal/check/**", "!$test"]
          deny: [{pkg: gocomm/internal/cli}, {pkg: gocomm/internal/nccltests}, {pkg: gocomm/internal/bench}, {pkg: gocomm/internal/plan}, {pkg: gocomm/internal/predict}]
        plan:
          files: ["**/internal/plan/**", "!$test"]
          deny: [{pkg: gocomm/internal/cli}, {pkg: gocomm/internal/nccltests}, {pkg: gocomm/internal/bench}, {pkg: gocomm/internal/check}, {pkg: gocomm/internal/predict}]
        predict:
          files: ["**/internal/predict/**", "!$test"]
          deny: [{pkg: gocomm/internal/cli}, {pkg: gocomm/internal/nccltests}, {pkg: gocomm/internal/bench}, {pkg: gocomm/internal/check}, {pkg: gocomm/internal/plan}]
        measure:
          files: ["**/internal/measure/**", "!$test"]
          deny: [{pkg: gocomm/internal/cli}, {pkg: gocomm/internal/nccltests}, {pkg: gocomm/internal/bench}, {pkg: gocomm/internal/check}, {pkg: gocomm/internal/plan}, {pkg: gocomm/internal/predict}]
        gate:
          files: ["**/internal/gate/**", "!$test"]
          deny: [{pkg: gocomm/internal/cli}, {pkg: gocomm/internal/nccltests}, {pkg: gocomm/internal/bench}, {pkg: gocomm/internal/check}, {pkg: gocomm/internal/plan}, {pkg: gocomm/internal/predict}, {pkg: gocomm/internal/measure}]
        workload:
          files: ["**/internal/workload/**", "!$test"]
          deny: [{pkg: gocomm/internal/cli}, {pkg: gocomm/internal/nccltests}, {pkg: gocomm/internal/bench}, {pkg: gocomm/internal/check}, {pkg: gocomm/internal/plan}, {pkg: gocomm/internal/predict}, {pkg: gocomm/internal/measure}, {pkg: gocomm/internal/gate}]
        results:
          files: ["**/internal/results/**", "!$test"]
          deny: [{pkg: gocomm/internal/cli}, {pkg: gocomm/internal/nccltests}, {pkg: gocomm/internal/bench}, {pkg: gocomm/internal/check}, {pkg: gocomm/internal/plan}, {pkg: gocomm/internal/predict}, {pkg: gocomm/internal/measure}, {pkg: gocomm/internal/gate}, {pkg: gocomm/internal/workload}]
        topo:
          files: ["**/internal/topo/**", "!$test"]
          deny: [{pkg: gocomm/internal/cli}, {pkg: gocomm/internal/nccltests}, {pkg: gocomm/internal/bench}, {pkg: gocomm/internal/check}, {pkg: gocomm/internal/plan}, {pkg: gocomm/internal/predict}, {pkg: gocomm/internal/measure}, {pkg: gocomm/internal/gate}, {pkg: gocomm/internal/workload}, {pkg: gocomm/internal/results}]
        backend:
          files: ["**/internal/backend/**", "!$test"]
          deny: [{pkg: gocomm/internal/cli}, {pkg: gocomm/internal/nccltests}, {pkg: gocomm/internal/bench}, {pkg: gocomm/internal/check}, {pkg: gocomm/internal/plan}, {pkg: gocomm/internal/predict}, {pkg: gocomm/internal/measure}, {pkg: gocomm/internal/gate}, {pkg: gocomm/internal/workload}, {pkg: gocomm/internal/results}, {pkg: gocomm/internal/topo}]
        job:
          files: ["**/internal/job/**", "!$test"]
          deny: [{pkg: gocomm/internal/cli}, {pkg: gocomm/internal/nccltests}, {pkg: gocomm/internal/bench}, {pkg: gocomm/internal/check}, {pkg: gocomm/internal/plan}, {pkg: gocomm/internal/predict}, {pkg: gocomm/internal/measure}, {pkg: gocomm/internal/gate}, {pkg: gocomm/internal/workload}, {pkg: gocomm/internal/results}, {pkg: gocomm/internal/topo}, {pkg: gocomm/internal/backend}]
        input:
          files: ["**/internal/input/**", "!$test"]
          deny: [{pkg: gocomm/internal/cli}, {pkg: gocomm/internal/nccltests}, {pkg: gocomm/internal/bench}, {pkg: gocomm/internal/check}, {pkg: gocomm/internal/plan}, {pkg: gocomm/internal/predict}, {pkg: gocomm/internal/measure}, {pkg: gocomm/internal/gate}, {pkg: gocomm/internal/workload}, {pkg: gocomm/internal/results}, {pkg: gocomm/internal/topo}, {pkg: gocomm/internal/backend}, {pkg: gocomm/internal/job}]
        coll:
          files: ["**/internal/coll/**", "!$test"]
          deny: [{pkg: gocomm/internal/cli}, {pkg: gocomm/internal/nccltests}, {pkg: gocomm/internal/bench}, {pkg: gocomm/internal/check}, {pkg: gocomm/internal/plan}, {pkg: gocomm/internal/predict}, {pkg: gocomm/internal/measure}, {pkg: gocomm/internal/gate}, {pkg: gocomm/internal/workload}, {pkg: gocomm/internal/results}, {pkg: gocomm/internal/topo}, {pkg: gocomm/internal/backend}, {pkg: gocomm/internal/job}, {pkg: gocomm/internal/input}]
        words:
          files: ["**/internal/words/**", "!$test"]
          deny: [{pkg: gocomm/internal/cli}, {pkg: gocomm/internal/nccltests}, {pkg: gocomm/internal/bench}, {pkg: gocomm/internal/check}, {pkg: gocomm/internal/plan}, {pkg: gocomm/internal/predict}, {pkg: gocomm/internal/measure}, {pkg: gocomm/internal/gate}, {pkg: gocomm/internal/workload}, {pkg: gocomm/internal/results}, {pkg: gocomm/internal/topo}, {pkg: gocomm/internal/backend}, {pkg: gocomm/internal/job}, {pkg: gocomm/internal/input}, {pkg: gocomm/internal/coll}, {pkg: gocomm/internal/fault}, {pkg: gocomm/internal/dl}]
        fault:
          files: ["**/internal/fault/**", "!$test"]
          deny: [{pkg: gocomm/internal/cli}, {pkg: gocomm/internal/nccltests}, {pkg: gocomm/internal/bench}, {pkg: gocomm/internal/check}, {pkg: gocomm/internal/plan}, {pkg: gocomm/internal/predict}, {pkg: gocomm/internal/measure}, {pkg: gocomm/internal/gate}, {pkg: gocomm/internal/workload}, {pkg: gocomm/internal/results}, {pkg: gocomm/internal/topo}, {pkg: gocomm/internal/backend}, {pkg: gocomm/internal/job}, {pkg: gocomm/internal/input}, {pkg: gocomm/internal/coll}, {pkg: gocomm/internal/words}, {pkg: gocomm/internal/dl}]
        dl:
          files: ["**/internal/dl/**", "!$test"]
          deny: [{pkg: gocomm/internal/cli}, {pkg: gocomm/internal/nccltests}, {pkg: gocomm/internal/bench}, {pkg: gocomm/internal/check}, {pkg: gocomm/internal/plan}, {pkg: gocomm/internal/predict}, {pkg: gocomm/internal/measure}, {pkg: gocomm/internal/gate}, {pkg: gocomm/internal/workload}, {pkg: gocomm/internal/results}, {pkg: gocomm/internal/topo}, {pkg: gocomm/internal/backend}, {pkg: gocomm/internal/job}, {pkg: gocomm/internal/input}, {pkg: gocomm/internal/coll}, {pkg: gocomm/internal/words}, {pkg: gocomm/internal/fault}]
        report:
          files: ["**/internal/report/**", "!$test"]
          deny: [{pkg: gocomm/internal/cli}, {pkg: gocomm/internal/nccltests}, {pkg: gocomm/internal/bench}, {pkg: gocomm/internal/plan}, {pkg: gocomm/internal/predict}]
        report-only-from-cli:
          files: ["$all", "!**/internal/{cli,report,e2e}/**"]
          deny: [{pkg: gocomm/internal/report}]
        topo-knows-no-job:
          files: ["**/internal/topo/**", "!$test"]
          deny: [{pkg: gocomm/internal/job}, {pkg: gocomm/internal/backend}]
        bindings:
          files: ["**/{mpi,cuda,nccl}/*.go", "!$test"]
          allow: [$gostd, C, gocomm/cuda, gocomm/internal/dl, gocomm/internal/job/launcher]
        arithmetic:
          files: ["**/{bw,costmodel,prefetch}/*.go", "!$test"]
          allow: [$gostd, gocomm/costmodel, gocomm/internal/coll]
        library:
          files: ["**/collectives/*.go", "!$test"]
          allow: [$gostd, gocomm/internal/backend$, gocomm/internal/coll]
        pure-diagnosis:
          files: ["**/internal/check/diagnose/*.go", "!$test"]
          allow: [cmp, fmt, maps, math, regexp, slices, strings, time, gonum.org, gocomm/internal/gate, gocomm/internal/results$, gocomm/internal/results/stats, gocomm/internal/words]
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
