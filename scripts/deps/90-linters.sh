# shellcheck shell=bash
# For scripts/lint.
conda_install "$DEST" golangci-lint=2.12.2 shellcheck
