#!/bin/sh
# For --after-host, with ceph-gate.sh for --gate, which describes CEPH.
# Lets Ceph recover the data of the host that has gone, and passes once it has.
set -eu
ceph=${CEPH:-ceph}

tree=$($ceph osd tree --format json)
bucket=$(printf %s "$tree" | jq -rn --arg node "${REFIT_NODE:-$REFIT_HOST}" '
  [input.nodes[] | select(.type == "host") | .name] as $hosts
  | first($node | ., gsub("[.]"; "-"), split(".")[0] | select(IN($hosts[])))')
[ -n "$bucket" ] || exit 0

$ceph osd unset-group noout "$bucket"

status=$($ceph status --format json)
unclean=$(printf %s "$status" | jq \
  '.pgmap.num_pgs - ([.pgmap.pgs_by_state[] | select(.state_name | startswith("active+clean")) | .count] | add // 0)')
[ "$unclean" -eq 0 ] || {
  echo "$unclean placement groups are not yet active+clean"
  exit 1
}
