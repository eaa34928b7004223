#!/bin/sh
# For --gate, with ceph-after-host.sh for --after-host.
# Lets a host go only if Ceph can spare its OSDs, and keeps Ceph from moving their data while it is away.
#
# CEPH is how to run the ceph command. Under Rook:
#   CEPH='kubectl --context prod -n rook-ceph exec deploy/rook-ceph-tools -- ceph'
set -eu
ceph=${CEPH:-ceph}

# If Ceph cannot be asked, this fails, and the host stays.
# Rook names a CRUSH host after its Node, with dashes for dots. Ceph's own tools use the short name.
tree=$($ceph osd tree --format json)
bucket=$(printf %s "$tree" | jq -rn --arg node "${REFIT_NODE:-$REFIT_HOST}" '
  [input.nodes[] | select(.type == "host") | .name] as $hosts
  | first($node | ., gsub("[.]"; "-"), split(".")[0] | select(IN($hosts[])))')
[ -n "$bucket" ] || exit 0

# refit can ask about several hosts at once, and one that has passed may not be down yet. So the gates take turns, and
# each asks about its own OSDs together with those of every host that has noout.
exec 9<"$0"
flock 9
map=$($ceph osd dump --format json)
osds=$(printf '%s\n' "$map" "$tree" | jq -rn --arg bucket "$bucket" '
  (input.crush_node_flags // {} | map_values(index("noout"))) as $going
  | input.nodes[] | select(.type == "host" and (.name == $bucket or $going[.name])) | .children[]?')

[ -z "$osds" ] || $ceph osd ok-to-stop $osds >/dev/null || {
  echo "Ceph cannot spare the OSDs of $bucket yet, beside those of any host that has noout"
  exit 1
}
# For this host alone, so that another group's host does not take the flag away.
$ceph osd set-group noout "$bucket"
