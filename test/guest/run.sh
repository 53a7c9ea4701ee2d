#!/bin/sh
# Installs a cluster in an emulated machine with its own kernel, as root: run.sh [MOCHA_OPTION...]
# LAB_VERBOSE=1 streams kubewright's output. KEEP_LAB=1 leaves the guest running.
set -eu
cd "$(dirname "$0")/../.."
PATH=$PATH:/usr/sbin:/sbin
for program in qemu-system-x86_64 mke2fs apt-get; do
  command -v $program >/dev/null && continue
  echo "$program is missing. On Debian or Ubuntu, run: apt-get install qemu-system-x86 e2fsprogs" >&2
  exit 1
done
[ -d node_modules ] || sh tools/install.sh
sh tools/install-lab.sh
node --import tsx test/guest/download.ts
exec sh test/lab/run.sh test/guest/install.guest.ts -- "$@"
