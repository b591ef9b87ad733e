BENCHES += bench-gateway bench-parser
PERF = CI=true CGO_ENABLED=0 go test ./internal/testing/perf -run '^$$' -benchtime 1x -timeout 0

# The binary beside a bare relay and Python. ONLY picks benchmarks, such as ONLY=AgentTurn.
ONLY ?= Turn|FirstToken|StartUp|OpenStreams|Capacity|Grammar|TenTimes|Shortcuts
ROUNDS ?= 3
bench-gateway:
	scripts/test-deps tokenizers templates
	set -o pipefail; $(PERF) -bench '$(ONLY)' -rounds $(ROUNDS) | grep --line-buffered -v 'ns/op$$'

bench-parser:
	cd tools/parserbench && CGO_ENABLED=0 go test -bench . -benchtime 1x -cpu 1

.PHONY: soak
STREAMS ?= 8000
LENGTH ?= 5m
soak:
	scripts/test-deps tokenizers
	$(PERF) -bench Soak -streams $(STREAMS) -length $(LENGTH)
