#!/usr/bin/env bash
# Installs a package for Debian 13 into a minimal system, and writes that as an archive of an OCI image layout.
# It needs no container engine. Deploy/container/Dockerfile describes the same image.
# Usage: make-image.sh PACKAGE ARCHIVE
set -euo pipefail

# The user and group, as a number: Kubernetes can't tell from a name that it is not root.
ID=65532

((EUID == 0)) || exec sudo --preserve-env "$0" "$@"
package=$(realpath "$1")
archive=$(realpath "$2")
cd "$(dirname "$0")/.."
umask 022

work=$(mktemp --directory)
trap 'rm -rf --one-file-system "$work"' EXIT
root=$work/root
image=$work/layout:sallyport

install_system() {
  local dependencies
  # Without their versions and alternatives. dpkg checks those when it installs the package.
  dependencies=$(dpkg-deb --field "$package" Depends | sed -E 's/ *[(|][^,]*//g')
  # The essential packages include a shell, and dpkg's records, from which scanners learn what is installed.
  Scripts/bootstrap-debian.sh 13 "$root" --variant=essential --include="$dependencies" \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-include=/usr/share/doc/*/copyright' \
    --dpkgopt='path-exclude=/usr/share/info/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    --dpkgopt='path-exclude=/usr/share/man/*'
}

install_gateway() {
  chroot "$root" /usr/sbin/groupadd --gid $ID sallyport
  chroot "$root" /usr/sbin/useradd --key UID_MAX=$ID --uid $ID --gid $ID --home-dir /var/lib/sallyport \
    --shell /usr/sbin/nologin sallyport
  install -d -o $ID -g $ID "$root/etc/sallyport" "$root/var/lib/sallyport"
  cp "$package" "$root/tmp/sallyport.deb"
  chroot "$root" dpkg --install /tmp/sallyport.deb >/dev/null
  # Without this folder, `init` puts the audit log in the volume for state.
  rmdir "$root/var/log/sallyport"
}

# Removes what tells of the machine that built it, and every way to gain another user's rights.
clean_system() {
  rm -rf "$root"/tmp/* "$root"/etc/{apt/apt.conf.d/99mmdebstrap,hostname,resolv.conf} "${root:?}"/dev/*
  find "$root" -type f -perm /6000 -exec chmod ug-s {} +
}

write_layout() {
  local version commit
  # Swift's runtime needs /proc to find the command's arguments.
  read -r _ version _ commit _ < <(unshare --mount-proc="$root/proc" --pid --fork chroot "$root" sallyport --version)
  umoci init --layout "$work/layout"
  umoci new --image "$image"
  umoci insert --image "$image" "$root" /
  # SQLite needs a folder for the temporary files of large statements, and /tmp is read-only.
  umoci config --image "$image" \
    --config.user $ID:$ID --config.workingdir /etc/sallyport --config.exposedports 8443/tcp \
    --config.env PATH=/usr/sbin:/usr/bin --config.env SQLITE_TMPDIR=/var/lib/sallyport \
    --config.entrypoint /usr/bin/sallyport \
    --config.cmd serve --config.cmd --config --config.cmd /etc/sallyport/sallyport.yaml \
    --config.label org.opencontainers.image.title=Sallyport \
    --config.label org.opencontainers.image.version="$version" \
    --config.label org.opencontainers.image.revision="${commit%;}"
  umoci gc --layout "$work/layout"
}

Scripts/install-packages.sh umoci
install_system
install_gateway
clean_system
write_layout
tar --create --file "$archive" --directory "$work/layout" --mode=a+rX blobs index.json oci-layout
echo "Wrote $archive, $(($(stat --format=%s "$archive") / 1000000)) MB"
