#!/bin/sh
# Runs a command inside the lab's network, with both Kubernetes releases served: with-lab.sh COMMAND [ARGUMENT...]
# A lab that was up stays up; one that this script started goes down again, unless KEEP_LAB is set.
set -eu
cd "$(dirname "$0")/../.."
sh tools/install.sh
sh tools/install-lab.sh
kubewright() { node dist/bin/kubewright.js "$@"; }

status=$(kubewright lab status --json)
case $status in
  *'"up": false'*) [ -n "${KEEP_LAB:-}" ] || trap 'kubewright lab down' EXIT ;;
esac
trap 'exit 130' INT
trap 'exit 143' TERM
kubewright lab up --no-hosts --kubernetes 1.34.3 1.33.4 >/dev/null
kubewright lab exec -- "$@"
