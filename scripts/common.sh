# shellcheck shell=bash
# Shared by the scripts beside it, which run from the repository's root.

# modules prints the directory of every Go module.
modules() {
	find . -name go.mod -not -path '*/testdata/*' -not -path './.*' -exec dirname {} \; | sort
}

fail() {
	echo "$0: $*" >&2
	exit 1
}

command -v go >/dev/null || fail "Go is not on PATH; install Go 1.26 or later from https://go.dev/dl/"
