BENCHES += bench-tokenizer

bench-tokenizer:
	scripts/test-deps tokenizers
	go test ./internal/tokenizer -run '^$$' -bench . -cpu 1
