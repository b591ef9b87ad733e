BENCHES += bench-template

bench-template: test-deps
	go test -run '^$$' -bench BenchmarkTemplate -benchmem ./internal/format/prompt

# Every template of llama.cpp, vLLM, TRL and Xinference writes turns in Python's Jinja, and gasket reads them.
.PHONY: test-templates
test-templates: build
	scripts/test-templates
