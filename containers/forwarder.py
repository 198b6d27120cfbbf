"""Offers the gateway's socket on the sandbox's loopback, for programs that only speak TCP."""

import contextlib
import socket
import threading
import time

from containers.uplink import connect

CHUNK_BYTES = 256 << 10
PAUSE = 0.1


def start_forwarder() -> str:
    """Return the gateway's URL."""
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=_accept, args=(listener,), daemon=True).start()
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


def _accept(listener: socket.socket) -> None:
    while True:
        try:
            threading.Thread(target=_serve, args=(listener.accept()[0],), daemon=True).start()
        except OSError, RuntimeError:  # at the limit of files or processes, which may pass
            time.sleep(PAUSE)


def _serve(client: socket.socket) -> None:
    with contextlib.suppress(RuntimeError), client, _wait_for_gateway() as gateway:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        request = threading.Thread(target=_copy, args=(client, gateway), daemon=True)
        request.start()
        _copy(gateway, client)
        with contextlib.suppress(OSError):
            client.shutdown(socket.SHUT_RD)
        request.join()


def _wait_for_gateway() -> socket.socket:
    while True:
        with contextlib.suppress(OSError):
            return connect()
        time.sleep(PAUSE)


def _copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while chunk := source.recv(CHUNK_BYTES):
            target.sendall(chunk)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)
