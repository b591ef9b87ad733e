.PHONY: test-install

# Outside make test, since it compiles gasket twice more. It installs the last commit, not the working tree.
test-install:
	scripts/test-deps llama.cpp gguf granite
	CI=true go test -count=1 -timeout 20m -tags install ./deploy
