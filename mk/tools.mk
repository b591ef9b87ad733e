BENCHES += bench-accuracy bench-streams

# gasket bench's figures over the known speeds of a scripted server.
bench-accuracy: build
	go test ./internal/bench -run '^$$' -bench Accuracy -benchtime 1x -v

# gasket bench on one core, following 1,000 streams of 50 tokens a second.
bench-streams: build
	go test ./internal/bench -run '^$$' -bench Streams -benchtime 1x -v
