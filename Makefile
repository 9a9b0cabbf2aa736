# Tools and benchmark data are kept in .cache, and the binary in bin.
GOLANGCI_VERSION := v2.15.0
GOLANGCI := .cache/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint
PYTOOLS := .cache/python-tools
PYCORE := .cache/python-core
PYDIST := .cache/python-dist
INTEGRATION ?= .cache/python-integration
PEERS ?= .cache/peers
GRAPHBOLT := .cache/graphbolt
REVERB := .cache/reverb
MINIO := .cache/minio/bin/minio
S5CMD := .cache/s5cmd/bin/s5cmd
FUZZTIME ?= 20s
DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

# The wheel's settings, for every Go command, so that all share what is compiled.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

.PHONY: build demo test test-python test-integration lint cross dist fuzz bench chart

build:
	go build -o bin/ladle ./cmd/ladle

demo: build
	@examples/demo.sh bin/ladle

# The race detector needs a C compiler; without one, run "make test RACE=".
# It is ten times as slow, so it gets the short tests of the packages that start goroutines or share memory.
RACE ?= -race
CONCURRENT := /(store|graph|tables|tensor|replay|text|mutlog|loader|server|client|ops|mapped|memory|dbfile|spill|cloud|mirror|ui)$$
test:
	go test ./...
	$(if $(RACE),CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 go test -short $(RACE) $$(go list ./... | grep -E '$(CONCURRENT)'))
	go test -tags purego ./graph ./tensor ./replay/segtree ./internal/engine/mapped
	go test -short -tags ondisk ./graph ./tensor ./replay ./text ./mutlog
	$(MAKE) test-python

test-python: build $(PYCORE)/ready
	$(PYCORE)/bin/pytest -q python/tests/core

# Tests against the real libraries. PyTorch from PyPI takes about 6 GB on Linux.
# pip compiles none of it, so Python must be free to keep the bytecode of what it imports.
test-integration: build $(INTEGRATION)/ready $(MINIO)
	PYTHONDONTWRITEBYTECODE= $(INTEGRATION)/bin/pytest -q python/tests/integration

lint: $(GOLANGCI) $(PYTOOLS)/ready
	$(GOLANGCI) run ./...
	go mod tidy -diff
	$(PYTOOLS)/bin/ruff check .
	$(PYTOOLS)/bin/ruff format --check .
	$(PYTOOLS)/bin/mypy

cross:
	for platform in $(PLATFORMS); do \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} go vet -gcflags=all='-N -l -dwarf=false' ./... || exit 1; \
	done

# A source distribution, and for each platform a wheel and the bare command.
dist: $(PYDIST)/ready
	$(PYDIST)/bin/hatchling build -t sdist -d "$(DIST)"
	for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; \
		GOOS=$$os GOARCH=$$arch LADLE_BARE_BINARY="$(DIST)/ladle-$$os-$$arch" $(PYDIST)/bin/hatchling build -t wheel -d "$(DIST)" || exit 1; \
	done
	$(PYDIST)/bin/twine check --strict "$(DIST)"/*.whl "$(DIST)"/*.tar.gz

fuzz:
	for package in $$(go list ./...); do for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
		go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) $$package || exit 1; \
	done; done

# BENCH names the parts to run; see "bench/run.py --help".
bench: build $(PEERS)/ready $(PEERS)/kumo-ready $(GRAPHBOLT)/ready $(REVERB)/ready $(MINIO) $(S5CMD)
	go build -o bin/bench-driver ./bench/driver
	PYTHONPATH=python:examples $(PEERS)/bin/python bench/run.py --ladle bin/ladle --driver bin/bench-driver --cache .cache/bench $(BENCH)

chart:
	python3 bench/chart.py .cache/bench/results docs/speed.svg

$(GOLANGCI):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)

$(MINIO): CONDA_PACKAGES := minio-server
$(S5CMD): CONDA_PACKAGES := s5cmd
$(MINIO) $(S5CMD):
	@command -v micromamba >/dev/null || { echo "this needs micromamba, to install $(@F) from conda-forge" >&2; exit 1; }
	micromamba create --quiet -y -p "$(abspath $(@D)/..)" -c conda-forge $(CONDA_PACKAGES)

.cache/python-%/ready: .ci/python-%.txt
	python3 -m venv $(@D)
	$(@D)/bin/pip install --no-compile --quiet --disable-pip-version-check -r $<
	touch $@

# GraphBolt and Reverb need older libraries than the other peers, so each has an environment of its own.
$(PEERS)/ready: bench/peers.txt | $(PEERS)/bin/python
$(GRAPHBOLT)/ready: bench/graphbolt.txt | $(GRAPHBOLT)/bin/python
$(REVERB)/ready: bench/reverb.txt | $(REVERB)/bin/python
# Kumo's diskgraph needs only the peers' NumPy and pyarrow, so the rest of its dependencies are left out.
$(PEERS)/kumo-ready: bench/kumo.txt | $(PEERS)/ready
$(PEERS)/ready $(PEERS)/kumo-ready $(GRAPHBOLT)/ready $(REVERB)/ready:
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check $(PIP_FLAGS) -r $<
	touch $@

# The empty value keeps the peers from inheriting the flag of kumo-ready.
$(PEERS)/ready: PIP_FLAGS :=
$(PEERS)/kumo-ready $(GRAPHBOLT)/ready: PIP_FLAGS := --no-deps
$(PEERS)/bin/python: CONDA_PACKAGES := pyg-lib=0.4.0 pytorch_sparse pytorch_geometric "pytorch=*=cpu*"
$(GRAPHBOLT)/bin/python: CONDA_PACKAGES := dgl=2.3.0 "pytorch=*=cpu*"
$(PEERS)/bin/python $(GRAPHBOLT)/bin/python $(REVERB)/bin/python:
	@command -v micromamba >/dev/null || { echo "make bench needs micromamba, to install the peers from conda-forge" >&2; exit 1; }
	micromamba create --quiet -y -p "$(abspath $(@D)/..)" -c conda-forge python=3.11 pip $(CONDA_PACKAGES)
