BENCHES += bench-loop

bench-loop: test-deps
	go test ./internal/gateway/loop -run '^$$' -bench 'RealLoops|GoSource' -benchtime 1x -v
	go test ./internal/gateway/loop -run '^$$' -bench Add -benchmem
