#!/bin/sh
# Runs the tests that need real hosts, as root: run.sh [FILE...] [-- MOCHA_OPTION...]
# LAB_JOBS=3 files run at once; one with three masters counts twice.
# LAB_VERBOSE=1 streams all output. KEEP_LAB=1 keeps the hosts.
set -eu
cd "$(dirname "$0")/../.."
# The lab's network reaches no registry, so what a test needs from one is installed first.
case "$*" in *first-release* | *growth*) sh test/full/first-release.sh >/dev/null ;; esac
case "$*" in "" | -* | *production* | *s3-*) node --import tsx -e 'import("./lab/content/binaries.ts").then((lab) => lab.minioBinary())' ;; esac
case "$*" in "" | -* | *production* | *helm* | *restore-addons*) node --import tsx test/helm/programs.ts ;; esac
case "$*" in "" | -* | *cfy* | *cloudify*) sh tools/venv.sh >/dev/null ;; esac
exec sh test/lab/with-lab.sh node --import tsx test/lab/harness/runner.ts "$@"
