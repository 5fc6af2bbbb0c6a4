BUILD_PACKAGES := libuv1-dev libssl-dev libnghttp2-dev libc-ares-dev libyaml-dev libmimalloc-dev libsqlite3-dev \
	libkrb5-dev pkg-config
DEMO_PACKAGES := curl iproute2 jq nghttp2-server openssl
TEST_PACKAGES := $(DEMO_PACKAGES) chromium dnsmasq-base git golang-go haproxy heimdal-kdc libnss3-tools \
	nghttp2-client nginx openbsd-inetd openjdk-17-jdk-headless socat squid-openssl strace util-linux wrk
BENCH_PACKAGES := h2o haproxy libnginx-mod-stream nghttp2-client nghttp2-proxy nghttp2-server nginx openssl \
	squid-openssl wrk
LINT_PACKAGES := shellcheck

SWIFT_FLAGS ?=
BENCH_FLAGS ?=
SALLYPORT_BINARY ?= .build/release/sallyport
export SALLYPORT_BINARY

VENV := .build/venv
REQUIREMENTS := Tests/EndToEnd/requirements.txt
SCRIPTS := .ci/run $(wildcard Scripts/*.sh Certs/*.sh)

# Neither apt nor the Swift package manager can run beside itself.
.NOTPARALLEL:
.PHONY: build run test bench lint

build:
	@Scripts/install-packages.sh $(BUILD_PACKAGES)
	swift build -c release $(SWIFT_FLAGS)

run: build
	@Scripts/install-packages.sh $(DEMO_PACKAGES)
	@Scripts/demo.sh Certs/dev

test: build $(VENV)/installed
	@Scripts/install-packages.sh $(TEST_PACKAGES)
	swift test $(SWIFT_FLAGS)
	$(VENV)/bin/pytest

bench: build $(VENV)/installed
	@Scripts/install-packages.sh $(BENCH_PACKAGES)
	$(VENV)/bin/python Benchmarks $(BENCH_FLAGS)

lint: $(VENV)/installed
	@Scripts/install-packages.sh $(LINT_PACKAGES)
	swift format lint --strict --recursive Package.swift Sources Tests
	shellcheck $(SCRIPTS)
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy --strict Benchmarks

$(VENV)/installed: $(REQUIREMENTS)
	@Scripts/install-packages.sh python3-venv
	python3 -m venv --clear $(VENV)
	$(VENV)/bin/pip install --quiet --requirement $(REQUIREMENTS)
	@touch $@
