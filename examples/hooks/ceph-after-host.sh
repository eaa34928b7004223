#!/bin/sh
# For --after-host, with ceph-gate.sh for --gate, which describes CEPH.
# Lets Ceph recover the data of the host that has gone, and passes once it has.
set -eu
ceph=${CEPH:-ceph}
bucket=$(printf %s "${REFIT_NODE:-$REFIT_HOST}" | tr . -)

tree=$($ceph osd tree --format json)
found=$(printf %s "$tree" | jq -r --arg name "$bucket" '.nodes[] | select(.type == "host" and .name == $name) | .name')
[ -n "$found" ] || exit 0

$ceph osd unset-group noout "$bucket"

status=$($ceph status --format json)
unclean=$(printf %s "$status" | jq \
  '.pgmap.num_pgs - ([.pgmap.pgs_by_state[] | select(.state_name | startswith("active+clean")) | .count] | add // 0)')
[ "$unclean" -eq 0 ] || {
  echo "$unclean placement groups are not yet active+clean"
  exit 1
}
