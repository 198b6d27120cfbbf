"""An MCP server as an engine starts it: a pipe to the one that lives in the stage's process.

python -m agents.engines.mcp_relay SOCKET
"""

import os
import socket
import sys
import threading

CHUNK = 1 << 16


def main(path: str) -> None:
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(path)

        def ask() -> None:
            while data := os.read(sys.stdin.fileno(), CHUNK):
                server.sendall(data)
            server.shutdown(socket.SHUT_WR)

        threading.Thread(target=ask, daemon=True).start()
        while data := server.recv(CHUNK):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(sys.argv[1])
