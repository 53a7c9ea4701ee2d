#!/bin/sh
# Checks the bridge, and runs the tests that need the real cfy: all of them, or the files given.
set -eu
cd "$(dirname "$0")/../.."
sh tools/install.sh
venv="$(sh tools/venv.sh)"
"$venv/bin/ruff" check --quiet bridge
"$venv/bin/ruff" format --quiet --check bridge
"$venv/bin/ruff" check --quiet --config bridge/pyproject.toml test/cfy/stand-in
"$venv/bin/ruff" format --quiet --check --config bridge/pyproject.toml test/cfy/stand-in
"$venv/bin/mypy" --config-file bridge/pyproject.toml bridge/kubewright_bridge
[ $# -gt 0 ] || set -- test/cfy/*.cfy.ts
exec npx mocha --no-config --node-option import=tsx --timeout 600000 "$@"
