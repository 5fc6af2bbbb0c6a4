#!/usr/bin/env bash
# Installs those of the named Debian packages that are missing.
# Usage: install-packages.sh PACKAGE...
set -euo pipefail

# Another package may stand in for it, as NodeSource's nodejs does for npm.
installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package} ${Provides}\n' | sed -n 's/^installed //p')

is_installed() {
  [[ " ${installed//[,$'\n']/ } " == *" $1 "* ]]
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

missing=()
for package in "$@"; do
  is_installed "$package" || missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

echo "Installing ${missing[*]}" >&2
as_root apt-get update -qq
as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"

# Debian starts these servers, now and at every boot. The tests and benchmarks only want the programs.
declare -A services=(
  [h2o]=h2o [haproxy]=haproxy [heimdal-kdc]=heimdal-kdc [nghttp2-proxy]=nghttpx [nginx]=nginx
  [openbsd-inetd]=openbsd-inetd [openssh-server]=ssh [postgresql]=postgresql [prometheus]=prometheus
  [samba]='smbd nmbd' [samba-ad-dc]='samba-ad-dc winbind' [slapd]=slapd [squid-openssl]=squid
)
for package in "${missing[@]}"; do
  for service in ${services[$package]-}; do
    as_root invoke-rc.d "$service" stop
    as_root update-rc.d "$service" disable
  done
done

# These have systemd units and no init scripts. LemonLDAP::NG's are timers that purge its sessions.
declare -A units=(
  [liblemonldap-ng-portal-perl]='liblemonldap-ng-handler-perl.timer liblemonldap-ng-portal-perl.timer'
  [ngtcp2-server]=ngtcp2d.service
)
[[ -d /run/systemd/system ]] || exit 0
for package in "${missing[@]}"; do
  for unit in ${units[$package]-}; do
    as_root systemctl disable --now "$unit"
  done
done
