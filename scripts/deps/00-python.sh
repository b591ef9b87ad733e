# shellcheck shell=bash
# The vendors' renderers and tokenizers, the official SDKs, and the Python linters.
# inputs: scripts/deps/requirements.txt
if python3 -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
	python3 -m venv "$DEST"
else
	conda_install "$DEST" python=3.11 pip
fi
"$DEST/bin/python" -m pip install --quiet --disable-pip-version-check --requirement scripts/deps/requirements.txt
