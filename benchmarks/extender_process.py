"""`dovetail serve` as the benchmarks run and question it."""

import json
import socket
import sys
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from extender.local import free_port, wait_until
from extender.local.processes import Process


class Served:
    """A context manager that is entered once the extender is ready."""

    def __init__(self, folder, kubeconfig, config, dovetail=(sys.executable, "-m", "dovetail")):
        self.port, self.admin_port = free_port(), free_port()
        self._file, self._config = folder / "config.yaml", config
        self._file.write_text(json.dumps(config))
        self._log = folder / "extender.log"
        self._command = [
            *(*dovetail, "serve", f"--kubeconfig={kubeconfig}"),
            *(f"--listen=127.0.0.1:{self.port}", f"--admin-listen=127.0.0.1:{self.admin_port}"),
            *(f"--config={self._file}", f"--state-dir={folder}"),
        ]

    def __enter__(self):
        started = time.monotonic()
        self.process = Process(self._command, self._log)
        self.process.wait_ready(lambda: self.metric("dovetail_ready"), 600)
        self.ready_seconds = time.monotonic() - started
        return self

    def __exit__(self, *_):
        self.process.stop()

    def reconfigure(self, **changes):
        before = self.metric("dovetail_config_reloads_total", result="ok")
        self._file.write_text(json.dumps(self._config | changes))
        wait_until(lambda: self.metric("dovetail_config_reloads_total", result="ok") > before, "the reload")

    def metric(self, name, **labels):
        connection = HTTPConnection("127.0.0.1", self.admin_port, timeout=30)
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
        connection.close()
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    def peak_mib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024


@contextmanager
def idle_extender(folder, hosts):
    """Gives the port of a server that answers every request with these hosts, and no points."""
    port, reply = free_port(), folder / "reply.json"
    reply.write_text(json.dumps([{"Host": host, "Score": 0} for host in hosts], separators=(",", ":")))
    command = [sys.executable, "-m", "benchmarks.extender_idle", str(port), reply]
    with Process(command, folder / "idle.log") as process:
        process.wait_ready(lambda: not socket.create_connection(("127.0.0.1", port)).close())
        yield port


class Caller:
    """One kept-alive connection, without an HTTP library, whose own time would count as the server's."""

    def __init__(self, port):
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def ask(self, verb, body):
        """The reply, and the seconds from the first byte sent to the last one received."""
        message = f"POST /{verb} HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
        ending = b"]" if verb == "prioritize" else b'"Error":""}'
        reply, started = b"", time.perf_counter()
        self._socket.sendall(message)
        while not reply.endswith(ending):
            chunk = self._socket.recv(2**20)
            reply += chunk
            if not chunk or not reply.startswith(b"HTTP/1.1 200"):
                raise ConnectionError(reply)
        seconds = time.perf_counter() - started
        return reply.partition(b"\r\n\r\n")[2], seconds
