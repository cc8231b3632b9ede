#!/bin/sh
# One node: containerd, the kubelet and kube-proxy, as process 1 of namespaces of their own.
# node.sh NAME ADDRESS CONFIGURATION_FOLDER KUBERNETES_BIN IMAGE_ARCHIVE...
set -eu
name=$1 address=$2 configuration=$3 bin=$4
shift 4
[ $$ = 1 ] || { echo "node.sh must be process 1 of new namespaces; 'make e2e' starts it so" >&2; exit 1; }

# With "bind", a remount changes only our own view of a file system.
read_only() { mount -o remount,bind,ro "$1"; }

hostname "$name"
for folder in /run /var/lib /var/log; do mount -t tmpfs -o mode=755 tmpfs $folder; done
read_only /
export TMPDIR=/run/tmp
mkdir $TMPDIR /run/settings

# The kubelet wants these machine-wide settings. It gets plain files with its values, and of the real
# settings only those of our own network namespace stay writable.
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
read_only /proc/sys
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    path=${setting%=*}
    [ ! -w "/proc/sys/$path" ] || { echo "/proc/sys/$path is still writable" >&2; exit 1; }
    echo "${setting#*=}" > "/run/settings/${path##*/}"
    mount --bind "/run/settings/${path##*/}" "/proc/sys/$path"
done
echo 1 > /proc/sys/net/ipv4/ip_forward

# Mounted again, the cgroup hierarchies start at this node's own cgroup.
umount --recursive --lazy /sys
mount -t sysfs sysfs /sys
read_only /sys
if [ "$(cut -d: -f1 /proc/self/cgroup)" = 0 ]; then
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    mkdir /sys/fs/cgroup/system
    echo 1 > /sys/fs/cgroup/system/cgroup.procs
    sed 's/[^ ]*/+&/g' /sys/fs/cgroup/cgroup.controllers > /sys/fs/cgroup/cgroup.subtree_control
else
    mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
    cut -d: -f2 /proc/self/cgroup | grep . | while read -r controllers; do
        mkdir "/sys/fs/cgroup/${controllers#name=}"
        case $controllers in name=*) options=none,$controllers ;; *) options=$controllers ;; esac
        mount -t cgroup -o "$options" cgroup "/sys/fs/cgroup/${controllers#name=}"
    done
fi
mount --make-rshared /

mkdir -p /var/lib/volumes/0 /var/lib/volumes/1 /var/lib/volumes/2 /var/lib/volumes/3
containerd --config "$configuration/containerd.toml" &
until [ -S /run/containerd/containerd.sock ]; do kill -0 $!; sleep 0.1; done
for archive; do ctr --namespace k8s.io images import "$archive"; done

"$bin/kube-proxy" --config "$configuration/kube-proxy.json" &
"$bin/kubelet" --config "$configuration/kubelet.json" --kubeconfig "$configuration/kubeconfig" \
    --node-ip "$address" --housekeeping-interval 3s &
wait $!
