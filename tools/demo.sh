#!/bin/sh
# From a fresh clone to a real cluster in the lab.
set -eu
cd "$(dirname "$0")/.."
sh tools/install.sh

if [ "$(id -u)" != 0 ] && [ "$(uname -s)" = Linux ] && command -v sudo >/dev/null; then
  echo "The lab needs root, to make namespaces and mounts. Going on with sudo." >&2
  exec sudo env "PATH=$PATH" sh -ec 'sh tools/install-lab.sh; exec node --import tsx lab/demo.ts'
fi
sh tools/install-lab.sh
exec node --import tsx lab/demo.ts
