BENCHES += bench-template

.PHONY: bench-template
bench-template:
	scripts/test-deps python templates
	go test -run '^$$' -bench BenchmarkTemplate -benchmem ./internal/dialect
