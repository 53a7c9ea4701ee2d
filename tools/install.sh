#!/bin/sh
# Makes a fresh clone runnable: installs the dependencies if they are missing, and builds.
set -e
cd "$(dirname "$0")/.."
if [ -d node_modules ]; then npm run -s build; else npm ci --include=dev --no-audit --no-fund; fi
