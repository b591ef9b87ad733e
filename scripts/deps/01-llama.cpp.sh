# shellcheck shell=bash
# The real engine of the tests.
conda_install "$DEST" llama.cpp
