NP ?= 2
ARGS ?= --routine allreduce -b 8 -e 128M -f 2
TESTFLAGS ?=
SEED ?= 1
TIMEOUT ?= 30m
PREFIX ?= /usr/local
BINDIR = $(DESTDIR)$(PREFIX)/bin
NCCL_TESTS = all_reduce all_gather reduce_scatter broadcast reduce alltoall alltoallv gather scatter sendrecv hypercube

# Only Open MPI reads these. They let it run as root, and with more ranks than cores.
OPEN_MPI = OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
	OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe

# go-nvml wraps functions that its own header deprecates.
QUIET_NVML = -Wno-deprecated-declarations
export CGO_CFLAGS := $(filter-out $(QUIET_NVML),$(or $(CGO_CFLAGS),-O2 -g)) $(QUIET_NVML)

# With no folder names in the output, a copy of the tree shares Go's build cache.
export GOFLAGS := $(shell go env GOFLAGS 2>/dev/null) -trimpath

VERSION := $(shell git describe --tags --always --long --dirty --abbrev=12 2>/dev/null)
LDFLAGS_GO = -ldflags='-X gocomm/internal/job/version.commit=$(VERSION) $(STRIP)'

.PHONY: build install install-manual install-links dist run test sanitize lint clean

build:
	go build $(LDFLAGS_GO) -o gocomm .

# sudo often hides Go, and then the last build is installed.
install:
	@if command -v go >/dev/null || ! test -f gocomm; then $(MAKE) --no-print-directory build; fi
	install -D -m 755 gocomm "$(BINDIR)/gocomm"
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/share/gocomm/slurm" scripts/slurm/*
	for kind in docker kubernetes systemd; do \
		install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/gocomm/$$kind" scripts/$$kind/* || exit 1; \
	done
	@if command -v go >/dev/null; then $(MAKE) --no-print-directory install-manual; \
	else echo "Go is not on PATH, so the manual page and the completion are left out"; fi

# Its generator runs here, even when the binary is for another CPU.
install-manual:
	env -u GOARCH -u CC go run $(LDFLAGS_GO) ./internal/cli/manual "$(DESTDIR)$(PREFIX)"

dist:
	@scripts/dist dist $(VERSION)

# A real nccl-tests is never replaced.
install-links: install
	@for name in $(NCCL_TESTS:=_perf) $(NCCL_TESTS:=_perf_mpi); do \
		[ "$$(readlink "$(BINDIR)/$$name")" = gocomm ] || ln -sv gocomm "$(BINDIR)/$$name" || exit 1; \
	done

run:
	@scripts/setup run
	@$(MAKE) --no-print-directory build
	@echo mpirun -np $(NP) ./gocomm $(ARGS)
	@$(OPEN_MPI) mpirun -np $(NP) ./gocomm $(ARGS)

# The tests build and launch the binary, which Go's test cache cannot see: hence -count=1. make lint vets.
# Some of internal/e2e's tests compare speeds, so that package runs alone.
GO_TEST = RAPID_SEED=$(SEED) go test -count=1 -vet=off -timeout $(TIMEOUT) $(TESTFLAGS)
test:
	@scripts/setup test
	$(GO_TEST) $$(go list ./... | grep -vx gocomm/internal/e2e)
	$(GO_TEST) ./internal/e2e

# The settings also reach the binary that the tests build.
sanitize:
	GOFLAGS="$$(go env GOFLAGS) -race" GOEXPERIMENT=cgocheck2 $(MAKE) test TIMEOUT=90m
	GOFLAGS="$$(go env GOFLAGS) -asan" $(MAKE) test TIMEOUT=90m

# golangci-lint opens cgo files by their cached paths, which under -trimpath may be another copy's. Its own
# cache has such paths too, so each copy gets one.
lint:
	go vet ./...
	GOLANGCI_LINT_CACHE="$$(go env GOCACHE)/golangci-lint$(CURDIR)" GOFLAGS='$(filter-out -trimpath,$(GOFLAGS))' golangci-lint run ./...

clean:
	rm -rf gocomm dist
