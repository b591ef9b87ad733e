BENCHES += bench-recovery

# A real small model's calls with no rewinds, with rewinds, and under a grammar from their start.
bench-recovery: test-deps
	go test ./internal/testing/e2e -run '^$$' -bench SmallTasks -benchtime 1x -timeout 30m
