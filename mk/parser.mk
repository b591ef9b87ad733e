.PHONY: test-texts

# Every installed source file, as an answer, as reasoning, as an argument and as history.
test-texts:
	scripts/test-deps python xgrammar texts
	CI=true go test ./internal/gateway/turn -run RealText -all-texts -timeout 0 -v
