#!/bin/sh
# Makes a fresh clone runnable: installs the dependencies if they are missing, and builds unless SKIP_BUILD is set.
set -e
cd "$(dirname "$0")/.."
if [ ! -d node_modules ]; then
  npm ci --include=dev --no-audit --no-fund
elif [ -z "${SKIP_BUILD:-}" ]; then
  npm run -s build
fi
