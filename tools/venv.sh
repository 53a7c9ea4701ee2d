#!/bin/sh
# Makes the Python environment with the real cfy, ruff and mypy, unless it is up to date, and prints its path.
# With a file of requirements as its argument, it makes another environment, at KUBEWRIGHT_VENV.
set -eu
requirements="${1:-$(dirname "$0")/requirements.txt}"
venv="${KUBEWRIGHT_VENV:-${XDG_CACHE_HOME:-$HOME/.cache}/kubewright/cfy-venv}"

make_venv() {
  if ! "$venv/bin/python" -m pip --version 2>/dev/null; then
    "${PYTHON:-python3.11}" -m venv "$venv" || {
      echo "Cloudify 7.0.5 needs Python 3.11 with venv. Install it, or set PYTHON to its path."
      exit 1
    }
  fi
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-deps -r "$requirements"
  cp "$requirements" "$venv/requirements.txt"
}

mkdir -p "$(dirname "$venv")"
exec 9>"$venv.lock"
if command -v flock >/dev/null; then flock 9; fi
cmp -s "$requirements" "$venv/requirements.txt" || make_venv >&2
echo "$venv"
