#!/bin/sh
# Measures kubewright beside other ways to do the same work: run.sh [GROUP...] [--runs N] [--hosts N]
set -eu
cd "$(dirname "$0")/.."
sh tools/install.sh
exec node --import tsx bench/main.ts "$@"
