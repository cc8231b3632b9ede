"""What this machine must have to build images and run nodes, and what must stay as it is."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from sim.errors import UserError

# Program -> its Debian package. Going by the program leaves Docker's own containerd and runc in place.
IMAGE_TOOLS = {"buildah": "buildah", "debootstrap": "debootstrap", "unshare": "util-linux"}
NODE_TOOLS = {
    "containerd": "containerd",
    "runc": "runc",
    "ip": "iproute2",
    "nft": "nftables",
    "/usr/lib/cni/ptp": "containernetworking-plugins",
}
CNI_PLUGINS = "/usr/lib/cni"

# What a kubelet or kube-proxy changes for the whole machine when it is allowed to.
_SETTINGS = [
    *("vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops", "kernel/hostname"),
    *("kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes"),
    *("net/ipv4/ip_forward", "net/netfilter/nf_conntrack_max", "net/netfilter/nf_conntrack_buckets"),
]


def require(tools: dict[str, str]) -> None:
    """Install the packages of the missing programs, or raise a `UserError`."""
    if sys.platform != "linux" or os.geteuid() != 0:
        raise UserError("this needs root on Linux. With Docker, `make kind-demo` runs the same tests.")
    missing = sorted({package for name, package in tools.items() if not shutil.which(name)})
    if not missing:
        return
    if not shutil.which("apt-get"):
        raise UserError(f"install what these Debian packages hold, and run again: {', '.join(missing)}")
    print(f"Installing {', '.join(missing)}", flush=True)
    apt = ["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300", "-o", "Acquire::Retries=3"]
    # One unreachable source among several fails the update, although the packages may well be found.
    subprocess.run([*apt, "update"], check=False)
    subprocess.run(
        [*apt, "install", "--no-install-recommends", "--no-remove", *missing],
        env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"},
        stdout=subprocess.DEVNULL,
        check=True,
    )


def kernel_settings() -> dict[str, str]:
    paths = {name: Path("/proc/sys", name) for name in _SETTINGS}
    return {name: path.read_text().strip() for name, path in paths.items() if path.exists()}
