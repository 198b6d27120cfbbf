"""Send a sandbox's HTTPS requests, and so its package downloads, to the gateway.

The tools keep their own registries and addresses, so lock files are read and written as anywhere else.
"""

import socket
import threading
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import Any

from containers.protocol import Authority
lazy from containers.package_proxy import Relay  # a stage that downloads nothing does not pay for it

DIRECT = "localhost,.localhost,sandbox,127.0.0.1,0.0.0.0,::1"
TRUST = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "npm_config_cafile",
    "GIT_SSL_CAINFO",
)


def configure(home: Path, url: str, token: str, authority: Authority) -> dict[str, str]:
    """Start the proxy, write what belongs in `home`, and return the variables."""
    composer = home / ".composer"
    composer.mkdir(parents=True, exist_ok=True)
    # Its reports of what it installed would only be refused.
    (composer / "config.json").write_text('{"config": {"notify-on-install": false}}\n')
    trusted = home / ".certificates/authority.pem"
    trusted.parent.mkdir(exist_ok=True)
    trusted.write_bytes(authority.certificate)
    server = _Proxy(url, authority)
    threading.Thread(target=server.serve_forever, args=(3600,), daemon=True).start()
    # With the token, so that a service which shares the loopback cannot download.
    proxy = f"http://hydra:{token}@127.0.0.1:{server.server_address[1]}"
    return dict.fromkeys(TRUST, str(trusted)) | {
        "HTTPS_PROXY": proxy,
        "https_proxy": proxy,
        # Composer's own. With HTTP_PROXY, tests' requests to their own servers could go astray.
        "CGI_HTTP_PROXY": proxy,
        "NO_PROXY": DIRECT,
        "no_proxy": DIRECT,
        "COMPOSER_HOME": str(composer),
        "COMPOSER_NO_INTERACTION": "1",
        "COMPOSER_NO_AUDIT": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_NO_INPUT": "1",
        "npm_config_audit": "false",
        "npm_config_fund": "false",
        "npm_config_update_notifier": "false",
        **_node_headers(),
    }


def _node_headers() -> dict[str, str]:
    """To build a native addon, node-gyp would download them from a site that is no registry."""
    node = next(filter(Path.exists, map(Path, ("/usr/local/bin/node", "/usr/bin/node"))), None)
    if node and ((prefix := node.resolve().parents[1]) / "include/node/node.h").exists():
        return {"npm_package_config_node_gyp_nodedir": str(prefix)}  # read since node-gyp 11.4
    return {}


class _Proxy(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, url: str, authority: Authority) -> None:
        super().__init__(("127.0.0.1", 0), BaseRequestHandler)
        self._relay = (url, authority)

    def finish_request(self, request: Any, client_address: Any) -> None:
        Relay(*self._relay).serve(request)
