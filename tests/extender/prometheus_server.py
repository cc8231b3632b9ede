"""A real Prometheus on loopback, loaded with past samples through remote write."""

import struct
import urllib.request
from contextlib import ExitStack

import pytest

from extender.local import UnsupportedPlatformError, free_port, program
from extender.local.processes import Process, scratch_folder
from sim.layout import GIB


def needs_prometheus():
    """Skips the test on a platform for which conda-forge has no build."""
    try:
        program("prometheus")
    except UnsupportedPlatformError as error:
        pytest.skip(str(error))


class PrometheusServer:
    """A context manager. With `web_config`, give `tls` and `headers` with which it can be reached."""

    def __init__(self, web_config=None, tls=None, headers=None):
        self._web_config, self._headers = web_config, headers or {}
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
        self._opener, self._scheme = urllib.request.build_opener(*handlers), "https" if tls else "http"

    def __enter__(self):
        with ExitStack() as stack:
            folder, address = stack.enter_context(scratch_folder()), f"127.0.0.1:{free_port()}"
            self.url = f"{self._scheme}://{address}"
            (folder / "prometheus.yml").write_text("global: {}\n")
            (folder / "web.yml").write_text(self._web_config or "{}")
            command = [
                program("prometheus"),
                f"--config.file={folder / 'prometheus.yml'}",
                f"--web.config.file={folder / 'web.yml'}",
                f"--web.listen-address={address}",
                f"--storage.tsdb.path={folder / 'data'}",
                "--storage.tsdb.retention.time=100y",
                # Keep everything in the head: compacting a week into two-hour blocks takes many seconds.
                "--storage.tsdb.min-block-duration=1000h",
                "--storage.tsdb.max-block-duration=1000h",
                "--web.enable-remote-write-receiver",
            ]
            process = stack.enter_context(Process(command, folder / "prometheus.log"))
            process.wait_ready(lambda: self._send("/-/ready"))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def load(self, series):
        """Pairs of labels (with `__name__`) and ascending (Unix seconds, value) samples, within 20 days."""
        body = b"".join(_field(1, _series(labels, samples)) for labels, samples in series)
        self._send("/api/v1/write", _snappy(body))

    def _send(self, path, body=None):
        with self._opener.open(urllib.request.Request(self.url + path, body, self._headers), timeout=60):
            return True


def counter(times, rates):
    """The samples of a counter that rises at `rates[i]` a second until `times[i]`."""
    total, samples = 1000.0, []
    for index, (at, rate) in enumerate(zip(times, rates, strict=True)):
        total += rate * (at - times[index - 1]) if index else 0
        samples.append((at, total))
    return samples


def node_exporter(instance, times, cores, memory_bytes, cpus=2):
    """The series of a node of 16 cores and 64 GiB. Usage is given per time; `instance` is its labels."""
    for cpu in range(cpus):
        modes = {
            "user": [0.75 * used / cpus for used in cores],
            "system": [0.25 * used / cpus for used in cores],
            "idle": [(16 - used) / cpus for used in cores],
            "iowait": [0.1] * len(times),
        }
        for mode, rates in modes.items():
            labels = {"__name__": "node_cpu_seconds_total", "cpu": str(cpu), "mode": mode}
            yield labels | instance, counter(times, rates)
    yield {"__name__": "node_memory_MemTotal_bytes"} | instance, [(at, 64 * GIB) for at in times]
    available = [(at, 64 * GIB - used) for at, used in zip(times, memory_bytes, strict=True)]
    yield {"__name__": "node_memory_MemAvailable_bytes"} | instance, available


def cadvisor(instance, namespace, pod, times, cores, memory_bytes):
    """A pod of two containers, with the series that must not be added to them: the pod's own, and pause."""
    parts = [
        ("main", "app", 0.75),
        ("proxy", "envoy", 0.25),
        ("", "", 1.0),
        ("", "pause", 0.1),
        ("POD", "pause", 0.1),
    ]
    for container, image, share in parts:
        labels = instance | {"namespace": namespace, "pod": pod, "container": container, "image": image}
        labels["id"] = f"/kubepods/{pod}/{container}{image}"
        yield from cgroup(
            labels, times, [share * used for used in cores], [share * used for used in memory_bytes]
        )


def cgroup(labels, times, cores, memory_bytes):
    yield {"__name__": "container_cpu_usage_seconds_total"} | labels, counter(times, cores)
    yield (
        {"__name__": "container_memory_working_set_bytes"} | labels,
        list(zip(times, memory_bytes, strict=True)),
    )


def _series(labels, samples):
    pairs = (
        _field(1, name.encode()) + _field(2, text.encode()) for name, text in sorted(labels.items()) if text
    )
    points = (
        b"\x09" + struct.pack("<d", value) + b"\x10" + _varint(round(at * 1000)) for at, value in samples
    )
    return b"".join([*(_field(1, pair) for pair in pairs), *(_field(2, point) for point in points)])


def _field(number, content):
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def _varint(number):
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    return bytes([*encoded, number])


def _snappy(content):
    """One uncompressed literal."""
    return _varint(len(content)) + b"\xfc" + struct.pack("<I", len(content) - 1) + content
