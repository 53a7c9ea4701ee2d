#!/bin/sh
# From a fresh clone to a real cluster in the lab: one master and two workers, installed as real machines would be.
set -eu
cd "$(dirname "$0")/.."
started=$(date +%s)
sh tools/install.sh
if [ "$(id -u)" != 0 ] && [ "$(uname -s)" = Linux ] && command -v sudo >/dev/null; then
  echo "The lab needs root, to make namespaces and mounts. Going on with sudo." >&2
  exec sudo env "PATH=$PATH" SKIP_BUILD=1 sh tools/demo.sh
fi
sh tools/install-lab.sh

cli=dist/bin/kubewright.js
lab() { node $cli lab "$@"; }
step() {
  printf '\n%s kubewright %s\n' "$1" "$(shift && echo "$*")"
  shift
  lab exec -- node $cli "$@"
}
trap '[ $? = 0 ] || echo "To start afresh, run \"node $cli lab down\" as root, then the demo again." >&2' EXIT

echo "1/3 Starting the lab: a master, two workers and a spare, on a sealed network"
before=$(lab status)
lab up --masters 1 --workers 2 --spares 1 >/dev/null
inputs=$(lab status | sed -n 's/^Inputs *//p')
# The deployment's records are kept with its hosts, so that `lab down` removes both.
home=$(dirname "$inputs")/demo
echo "$before" | grep -q '^node1 ' || rm -rf "$home"
export KUBEWRIGHT_HOME="${KUBEWRIGHT_HOME:-$home}"

step 2/3 apply -d demo -i "$inputs"
echo
lab ssh 1 -- sudo kubectl get nodes
step 3/3 verify -d demo

cat <<END

The cluster is up, after $(($(date +%s) - started)) s. Try next:

  lab() { ${SUDO_USER:+sudo }env "PATH=\$PATH" KUBEWRIGHT_HOME='$KUBEWRIGHT_HOME' node $cli lab "\$@"; }

  lab ssh 1 -- sudo kubectl get pods -A
  lab exec -- $cli status -d demo
  lab exec -- $cli scale workers 3 -d demo   # joins the spare
  lab exec --publish 8080 -- $cli serve      # the dashboard

The dashboard is then at http://127.0.0.1:8080. Sign in as admin, with the password that serve prints the first time.

To clean up:

  lab down           # hosts, network$([ "$KUBEWRIGHT_HOME" != "$home" ] || echo " and the deployment's records")
  lab down --purge   # the cache too
END
