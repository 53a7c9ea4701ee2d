#!/bin/sh
# Installs the programs that the lab needs, and any packages named as arguments, where apt can.
# Elsewhere, `kubewright lab up` names what is missing.
set -eu
PATH=$PATH:/usr/sbin:/sbin
if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then exit 0; fi

missing=${*:+ $*}
for pair in debootstrap:debootstrap runc:runc ip:iproute2 ssh:openssh-client gpg:gpg gpg-agent:gpg-agent; do
  command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
[ -e /usr/share/keyrings/debian-archive-keyring.gpg ] || missing="$missing debian-archive-keyring"
[ -n "$missing" ] || exit 0

echo "Installing$missing" >&2
# One unreachable third-party source fails the update, although the distribution's lists have arrived.
apt-get update -qq || true
# shellcheck disable=SC2086
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq -o DPkg::Lock::Timeout=300 --no-install-recommends $missing >/dev/null
