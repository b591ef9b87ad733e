BENCHES += bench-accuracy bench-streams bench-benchy

# gasket bench's figures over the known speeds of a scripted server.
bench-accuracy: build
	go test ./internal/ops/bench -run '^$$' -bench Accuracy -benchtime 1x -v

# gasket bench on one core, following 1,000 streams of 50 tokens a second.
bench-streams: build
	go test ./internal/ops/bench -run '^$$' -bench Streams -benchtime 1x -v

# gasket bench sweep beside llama-benchy, on the real llama-server.
bench-benchy: build
	scripts/test-deps llama.cpp gguf
	scripts/benchy-deps
	CI=true go test ./internal/ops/bench -run '^$$' -bench Benchy -benchtime 1x -v -timeout 30m
