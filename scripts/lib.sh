# shellcheck shell=bash
# Shared by the scripts beside it. Everything that they install goes under $CACHE.
set -euo pipefail

# shellcheck disable=SC2034 # for the scripts that source this one
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${GASKET_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/gasket}
mkdir -p "$CACHE"

die() {
	printf '%s\n' "$@" >&2
	exit 1
}

# sha256 FILE prints a checksum. macOS may have only shasum.
sha256() {
	if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$1" | cut -d ' ' -f 1
}

# conda_tool prints the first installer of conda packages on PATH.
conda_tool() {
	command -v micromamba || command -v mamba || command -v conda
}

# conda_install DIR SPEC... installs conda-forge's packages into DIR.
conda_install() {
	local dir=$1 tool
	shift
	tool=$(conda_tool) || die "Cannot install $*: none of micromamba, mamba and conda is on PATH." \
		"Install one of them (for example: brew install micromamba), and run this again."
	echo "Installing $* from conda-forge into $dir" >&2
	rm -rf "$dir"
	"$tool" create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge "$@" >&2
}

# need PROGRAM SPEC puts PROGRAM on PATH, from conda-forge if the machine lacks it.
need() {
	command -v "$1" >/dev/null && return
	[ -x "$CACHE/tools/$1/bin/$1" ] || conda_install "$CACHE/tools/$1" "$2"
	PATH=$CACHE/tools/$1/bin:$PATH
}

# npm_unpack NAME@VERSION DIR unpacks an npm package without running any of it.
npm_unpack() {
	need npm nodejs
	mkdir -p "$2"
	(cd "$2" && file=$(npm pack --silent "$1") && tar -xzf "$file" --strip-components=1 && rm "$file")
}

# wheel_unpack NAME==VERSION DIR unpacks a Python package without its dependencies.
wheel_unpack() {
	"$CACHE/python/bin/python" -m pip install --quiet --disable-pip-version-check \
		--no-deps --no-compile --ignore-requires-python --only-binary :all: --target "$2" "$1"
}
