#!/bin/sh
# Builds the first release from the git history with its own dependencies, once, and prints its folder.
# Its SQLite binding needs a C++ compiler wherever GitHub is out of reach.
set -eu
cd "$(dirname "$0")/../.."
commit=034099a
folder="${XDG_CACHE_HOME:-$HOME/.cache}/kubewright/release-$commit"
if [ ! -e "$folder/dist/dashboard/main.js" ]; then
  rm -rf "$folder"
  mkdir -p "$folder"
  git archive -o "$folder/source.tar" $commit
  (cd "$folder" && tar -xf source.tar && npm ci --include=dev --no-audit --no-fund && npm run -s build) >&2
fi
echo "$folder"
