"""A stand-in for kube-proxy. Each new connection goes to one of a Service's ready Pods, with no retry."""

import contextlib
import itertools
import selectors
import socket
import socketserver
import threading
import time
from collections.abc import Callable
from typing import Self

from e2e.helm.pod import Pod

LAG_SECONDS = 0.5
"""As in a cluster, a Pod still gets connections for a moment after its SIGTERM."""


class ServiceProxy(socketserver.ThreadingTCPServer):
    """`targets` gives the Pods that the Service selects, and the name of their port."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, targets: Callable[[], tuple[list[Pod], str]]):
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self._targets = targets
        self._turn = itertools.count()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_) -> None:
        self.shutdown()
        self.server_close()

    def finish_request(self, client: socket.socket, _address) -> None:
        pods, port_name = self._targets()
        since = time.monotonic() - LAG_SECONDS
        ports = [
            pod.ports[port_name]
            for pod in pods
            if pod.ready and port_name in pod.ports and (pod.deleted_at is None or pod.deleted_at > since)
        ]
        if not ports:
            return
        address = "127.0.0.1", ports[next(self._turn) % len(ports)]
        with contextlib.suppress(OSError), socket.create_connection(address) as server:
            _relay(client, server)


def _relay(client: socket.socket, server: socket.socket) -> None:
    with selectors.DefaultSelector() as selector:
        for source, sink in ((client, server), (server, client)):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            selector.register(source, selectors.EVENT_READ, sink)
        while True:
            for key, _ in selector.select():
                if not (data := key.fileobj.recv(65536)):
                    return
                key.data.sendall(data)
