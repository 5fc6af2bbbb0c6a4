#!/usr/bin/env bash
# In new mount, network and process namespaces: enters a copy of this machine whose changes stay in memory, and waits.
# Usage: make-machine.sh EMPTY_FOLDER FOLDER_TO_HIDE...
set -euo pipefail

mount -t tmpfs tmpfs "$1"
cd "$1"
mkdir changes work root
mount -t overlay overlay -o "lowerdir=/,upperdir=$1/changes,workdir=$1/work" root
for folder in "${@:2}" /dev /run /tmp; do
  [[ ! -d root$folder ]] || mount -t tmpfs tmpfs "root$folder"
done
chmod 755 root/dev root/run
for device in null urandom; do
  touch "root/dev/$device"
  mount --bind "/dev/$device" "root/dev/$device"
done
mount -t proc proc root/proc
ip link set lo up
exec chroot root sh -c 'echo "ready to enter" && exec sleep infinity'
