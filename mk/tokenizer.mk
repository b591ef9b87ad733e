BENCHES += bench-tokenizer

bench-tokenizer:
	scripts/test-deps tokenizers
	set -o pipefail; go test ./internal/format/bpe -run '^$$' -bench 'UnseenText|OneCharacter' -benchtime 1x -cpu 1 | grep --line-buffered -v 'ns/op$$'
	go test ./internal/format/bpe -run '^$$' -bench RepeatedHistory -cpu 1
