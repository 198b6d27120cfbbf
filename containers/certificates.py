"""A certificate authority for one sandbox, which nothing else trusts."""

import os
import ssl
from datetime import UTC, datetime, timedelta
from functools import cache
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from containers.memory_files import memory_file
from containers.protocol import Authority

ISSUER = "CN=Hydra sandbox"
SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)

Key = ec.EllipticCurvePrivateKey


def new_authority() -> Authority:
    """The gateway makes it, since loading this module would take a third of a stage's start."""
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = _certify(ISSUER, key, key, x509.BasicConstraints(True, 0), SIGNS_CERTIFICATES)
    return Authority(certificate=certificate, key=_written(key))


@cache
def server_context(authority: Authority, host: str) -> ssl.SSLContext:
    names: list[x509.GeneralName]
    try:
        # Through a proxy, npm checks a numeric host's certificate against the proxy's address, or, before
        # Node.js 26, against `localhost`.
        names = [
            *(x509.IPAddress(ip_address(each)) for each in (host, "127.0.0.1")),
            x509.DNSName("localhost"),
        ]
    except ValueError:
        names = [x509.DNSName(host)]
    key, signer = ec.generate_private_key(ec.SECP256R1()), load_pem_private_key(authority.key, None)
    assert isinstance(signer, Key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # `ssl` reads only files, and a stage's commands may clear any folder.
    with os.fdopen(memory_file("certificate"), "wb", buffering=0) as file:
        file.write(_written(key))
        file.write(_certify("CN=Hydra gateway", key, signer, x509.SubjectAlternativeName(names)))
        context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
    return context


def _written(key: Key) -> bytes:
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def _certify(subject: str, key: Key, signer: Key, *extensions: x509.ExtensionType) -> bytes:
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        issuer_name=x509.Name.from_rfc4514_string(ISSUER),
        subject_name=x509.Name.from_rfc4514_string(subject),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=1),
        not_valid_after=now + timedelta(days=30),
    )
    for extension in (
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
        *extensions,
    ):
        builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
    return builder.sign(signer, SHA256()).public_bytes(Encoding.PEM)
