# Written for GNU make 3.81 and bash 3.2, which macOS ships.
SHELL := bash
.DEFAULT_GOAL := build
# Benchmarks that ran side by side would measure each other.
.NOTPARALLEL:

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
BENCHES :=
-include mk/*.mk

.PHONY: build run test-deps test test-race lint bench dist clean $(BENCHES)

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-X main.version=$(VERSION)' -o bin/gasket ./cmd/gasket

# MODEL is a GGUF file or a Hub repository. ARGS go to gasket serve.
export MODEL
run: build
	@scripts/run $(ARGS)

test-deps:
	scripts/test-deps

test: test-deps
	scripts/test

test-race:
	go test -race -short -count=1 -timeout 30m ./...

lint:
	scripts/lint

bench: $(BENCHES)

dist:
	scripts/dist '$(VERSION)'

clean:
	rm -rf bin dist
