#!/bin/sh
# Runs the dashboard's tests in Chromium, against the built `kubewright serve`: all of them, or the files given.
set -eu
cd "$(dirname "$0")/../.."
sh tools/install.sh
[ $# -gt 0 ] || set -- test/browser/*.browser.ts
exec npx mocha --no-config --node-option import=tsx --timeout 300000 "$@"
