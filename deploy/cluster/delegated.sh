#!/bin/sh
# Runs a command in a child of the version 2 cgroup that systemd lent us, and passes the controllers down.
set -eu
scope=/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)
mkdir "$scope/control"
echo $$ > "$scope/control/cgroup.procs"
sed 's/[^ ]*/+&/g' "$scope/cgroup.controllers" > "$scope/cgroup.subtree_control"
exec "$@"
