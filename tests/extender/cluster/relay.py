"""A TCP relay between the extender and the API server, which can stall or lose connections."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Relay:
    def __init__(self, url):
        self._target = urlsplit(url).hostname, urlsplit(url).port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"https://127.0.0.1:{self._listener.getsockname()[1]}"
        self.flowing = threading.Event()
        """While clear, nothing passes and nothing is lost."""
        self.flowing.set()
        self.holding_a_call = threading.Event()
        self.calls = 0
        """Connections and writes from the client."""
        self._sockets, self._muted = [], set()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.cut()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.flowing.set()

    def mute(self):
        """The present connections stay open and deliver nothing, as behind a firewall that forgot them."""
        self._muted.update(self._sockets)

    def cut(self):
        for each in list(self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                self.calls += 1
                try:
                    server = socket.create_connection(self._target)
                except OSError:
                    client.close()
                    continue
                self._sockets += [client, server]
                for ends in ((client, server, 1), (server, client, 0)):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink, counts):
        with suppress(OSError):
            while chunk := source.recv(65536):
                self.calls += counts
                if counts and not self.flowing.is_set():
                    self.holding_a_call.set()
                self.flowing.wait()
                if source not in self._muted:
                    sink.sendall(chunk)
        if source not in self._muted:
            with suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)
