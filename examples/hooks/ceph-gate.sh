#!/bin/sh
# For --gate, with ceph-after-host.sh for --after-host.
# Lets a host go only if Ceph can spare its OSDs, and keeps Ceph from moving their data while it is away.
#
# CEPH is how to run the ceph command. Under Rook:
#   CEPH='kubectl --context prod -n rook-ceph exec deploy/rook-ceph-tools -- ceph'
set -eu
ceph=${CEPH:-ceph}
# Rook names a CRUSH host after its Node, with dashes for dots.
bucket=$(printf %s "${REFIT_NODE:-$REFIT_HOST}" | tr . -)

# If Ceph cannot be asked, this fails, and the host stays.
tree=$($ceph osd tree --format json)
osds=$(printf %s "$tree" | jq -r --arg name "$bucket" \
  '.nodes[] | select(.type == "host" and .name == $name) | .children[]?')
[ -n "$osds" ] || exit 0

$ceph osd ok-to-stop $osds >/dev/null || {
  echo "Ceph cannot spare the OSDs of $bucket yet"
  exit 1
}
# For this host alone, so that another group's host does not take the flag away.
$ceph osd set-group noout "$bucket"
