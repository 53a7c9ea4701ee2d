#!/bin/sh
# Builds and operates a real cluster through a real Cloudify Manager, as root. docs/cloudify.md says what it needs.
set -eu
cd "$(dirname "$0")/../.."
: "${KUBEWRIGHT_TEST_MANAGER:?must be the URL of a Cloudify Manager that can reach the hosts of the lab}"
sh tools/venv.sh >/dev/null
exec sh test/lab/run.sh test/manager/cluster.manager.ts -- --no-bail "$@"
