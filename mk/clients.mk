# Real Codex CLI, Claude Code and opencode through gasket: 1 GB to install, so it stays out of CI.
.PHONY: test-clients
test-clients: test-deps
	scripts/test-clients
