# Tools and benchmark data are kept in .cache, and the binary in bin.
GOLANGCI_VERSION := v2.15.0
GOLANGCI := .cache/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint
PYTOOLS := .cache/python-tools
PYCORE := .cache/python-core
INTEGRATION ?= .cache/python-integration
PEERS ?= .cache/peers
FUZZTIME ?= 20s

.PHONY: build demo test test-python test-integration lint cross fuzz bench chart

# The flags are the wheel's, so that the two share what is compiled.
build:
	CGO_ENABLED=0 go build -trimpath -o bin/ladle ./cmd/ladle

demo: build
	@examples/demo.sh bin/ladle

# The race detector needs a C compiler; without one, run "make test RACE=".
# The promises open hundreds of crashed and damaged files, which is too slow with it.
RACE ?= -race
test:
	go test $(RACE) $$(go list ./... | grep -v /internal/promises)
	go test ./internal/promises
	go test -tags purego ./graph ./tensor ./replay/segtree ./internal/mapped
	$(MAKE) test-python

test-python: build $(PYCORE)/ready
	$(PYCORE)/bin/pytest -q python/tests/core

# Tests against the real libraries. PyTorch from PyPI takes about 6 GB on Linux.
test-integration: build $(INTEGRATION)/ready
	$(INTEGRATION)/bin/pytest -q python/tests/integration

lint: $(GOLANGCI) $(PYTOOLS)/ready
	$(GOLANGCI) run ./...
	go mod tidy -diff
	$(PYTOOLS)/bin/ruff check .
	$(PYTOOLS)/bin/ruff format --check .
	$(PYTOOLS)/bin/mypy

cross:
	for os in linux darwin; do for arch in amd64 arm64; do \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go vet ./... || exit 1; \
	done; done

fuzz:
	for package in $$(go list ./...); do for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
		go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) $$package || exit 1; \
	done; done

# BENCH names the parts to run; see "bench/run.py --help".
bench: build $(PEERS)/ready
	go build -o bin/bench-driver ./bench/driver
	PYTHONPATH=python:examples $(PEERS)/bin/python bench/run.py --ladle bin/ladle --driver bin/bench-driver --cache .cache/bench $(BENCH)

chart:
	python3 bench/chart.py .cache/bench/results.json docs/speed.svg

$(GOLANGCI):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)

.cache/python-%/ready: .ci/python-%.txt
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

$(PEERS)/ready: bench/peers.txt | $(PEERS)/bin/python
	$(PEERS)/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	touch $@

$(PEERS)/bin/python:
	@command -v micromamba >/dev/null || { echo "make bench needs micromamba, to install the peers from conda-forge" >&2; exit 1; }
	micromamba create --quiet -y -p "$(abspath $(PEERS))" -c conda-forge \
		python=3.11 pyg-lib=0.4.0 pytorch_sparse pytorch_geometric pip "pytorch=*=cpu*"
