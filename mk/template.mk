BENCHES += bench-template

bench-template: test-deps
	go test -run '^$$' -bench BenchmarkTemplate -benchmem ./internal/format/prompt
