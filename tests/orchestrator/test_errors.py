import subprocess

import httpx
import pytest
from starlette.applications import Starlette

from orchestrator.errors import kind_of
from tests.rig.loopback import serving


def test_a_refused_certificate_is_named_and_any_other_error_only_by_its_kind(tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=forge".split()  # noqa: SIM905
    subprocess.run([*make, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    with (
        serving(Starlette(), ssl_keyfile=key, ssl_certfile=certificate) as url,
        pytest.raises(httpx.ConnectError) as refused,
    ):
        httpx.get(url, trust_env=False)
    assert kind_of(refused.value) == "its certificate is refused: self-signed certificate"
    assert kind_of(httpx.LocalProtocolError("Illegal header value b'token secret'")) == "LocalProtocolError"
