"""Ask the host's own pip, npm and Composer which registries they use."""

import ast
import json
import netrc
import os
import re
import shutil
import subprocess
import sys
import tempfile
from base64 import b64decode
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import httpx

from orchestrator.gateway.packages.registries import Registries, Registry, Unavailable, basic
from orchestrator.gateway.packages.settings import Kind

WEB = ("http://", "https://")
NO_SETTINGS = {
    "PIP_CONFIG_FILE": os.devnull,
    "npm_config_userconfig": "no-user-settings",
    "npm_config_globalconfig": "no-global-settings",
    "COMPOSER_HOME": ".",
}


def host_registries() -> Registries:
    """Runs nothing until a package is asked for."""
    return Registries(_pip_registries, _npm_registries, _composer_registries, _built_in)


def _built_in(kind: Kind) -> str:
    if kind == "pip":
        return _pip_default(fresh=True)
    if kind == "composer":
        return next((registry.url for registry in _composer_registries(fresh=True)), "")
    npm = shutil.which("npm")
    return _output(npm, "config", "get", "registry", "--global", fresh=True).strip() if npm else ""


def _output(*command: str, fresh: bool = False) -> str:
    """With `fresh`, as the tool runs in a sandbox: without the host's settings."""
    plain = dict(os.environ)
    if fresh:
        own = ("pip_", "npm_", "composer")
        plain = {
            name: value for name, value in plain.items() if not name.lower().startswith(own)
        } | NO_SETTINGS
    plain |= {"COLUMNS": "1000", "NO_COLOR": "1", "PIP_QUIET": "0", "npm_config_update_notifier": "false"}
    # An empty folder, so that no repository's settings or modules are read.
    with tempfile.TemporaryDirectory() as folder:
        try:
            return subprocess.check_output(
                command, cwd=folder, env=plain, text=True, timeout=60,
                stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            )  # fmt: skip
        except OSError, subprocess.SubprocessError:
            raise Unavailable(502, f"`{' '.join(command)}` fails on Hydra's host.") from None


def _split(address: str) -> tuple[str, str]:
    """The URL without its credentials, and those as a header."""
    url = httpx.URL(address)
    authorization = basic(url.username, url.password) if url.userinfo else ""
    return str(url.copy_with(userinfo=b"")).rstrip("/") + "/", authorization


def _pip(*arguments: str, fresh: bool = False) -> str:
    return _output(sys.executable, "-I", "-m", "pip", *arguments, fresh=fresh)


def _pip_default(*, fresh: bool = False) -> str:
    found = re.search(
        r"--index-url <url>[^(]*\(default:?\s+([^\s)]+)", _pip("install", "--help", fresh=fresh)
    )
    return found[1] if found else ""


def _pip_registries() -> list[Registry]:
    listed = dict(re.findall(r"^([^=\s]+)=(['\"].*)$", _pip("config", "list"), re.M))

    def setting(*names: str) -> str:
        keys = (f"{section}.{name}" for section in (":env:", "install", "global") for name in names)
        return next(filter(None, (ast.literal_eval(listed.get(key, "''")) for key in keys)), "")

    if setting("no-index").lower() in ("1", "on", "true", "yes"):
        return []
    index = setting("index-url", "pypi-url") or _pip_default()
    ca = setting("cert") or os.environ.get("REQUESTS_CA_BUNDLE", "")
    urls = [_split(url) for url in (index, *setting("extra-index-url").split()) if url.startswith(WEB)]
    return [Registry(url, authorization or _from_netrc(url), ca) for url, authorization in urls]


def _from_netrc(url: str) -> str:
    with suppress(OSError, netrc.NetrcParseError):
        if entry := netrc.netrc(os.environ.get("NETRC")).authenticators(httpx.URL(url).host):
            return basic(entry[0], entry[2])
    return ""


def _npm_registries() -> list[Registry]:
    if not (npm := shutil.which("npm")):
        return []
    shown = json.loads(_output(npm, "config", "list", "--json", "--global", "--no-update-notifier"))
    # npm hides whatever looks like a secret, even within a URL, so its files are read as well.
    variables = {
        name[11:] if name[11:].startswith("//") else name[11:].lower(): value
        for name, value in os.environ.items()
        if name.lower().startswith("npm_config_") and value
    }
    settings = {"registry": shown.get("registry", "")}
    for level in ("globalconfig", "userconfig"):
        settings |= _read_npmrc(Path(variables.get(level) or shown.get(level, "~/.npmrc")).expanduser())
    settings |= variables
    ca = shown.get("ca") or ""
    ca_text = ca if isinstance(ca, str) else "\n".join(ca)
    registries = []
    for name, address in settings.items():
        if (found := re.fullmatch(r"(?:(@[^:]+):)?registry", name)) and address.startswith(WEB):
            url, authorization = _split(address)
            authorization = _npm_credentials(url, settings) or authorization
            registries.append(
                Registry(url, authorization, shown.get("cafile") or "", ca_text, found[1] or "")
            )
    return registries


def _read_npmrc(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    text = re.sub(r"\$\{(\w+)\??\}", lambda name: os.environ.get(name[1], ""), path.read_text("utf-8-sig"))
    entries = re.findall(r"""^[ \t]*([^\s;#=]+)[ \t]*=[ \t]*(?:"(.*)"|'(.*)'|([^;#\n]*))""", text, re.M)
    return {name: "".join(values).strip() for name, *values in entries}


def _npm_credentials(url: str, settings: Mapping[str, str]) -> str:
    """Like npm, take those of the longest path that has any."""
    place = url[url.index("//") :]
    while len(place) > 2:
        if token := settings.get(f"{place}:_authToken"):
            return f"Bearer {token}"
        if pair := settings.get(f"{place}:_auth"):
            return f"Basic {pair}"
        if (user := settings.get(f"{place}:username")) and (password := settings.get(f"{place}:_password")):
            return basic(user, b64decode(password).decode())
        place = re.sub(r"([^/]+|/)$", "", place)
    return ""


def _composer_registries(*, fresh: bool = False) -> list[Registry]:
    if not (composer := shutil.which("composer")):
        return []
    shown = _output(composer, "config", "--global", "--list", "--no-interaction", "--no-plugins", fresh=fresh)
    listed = dict(re.findall(r"^\[([^\]]+)\] (.*)$", shown, re.M))
    registries = []
    for name, address in listed.items():
        kind = listed.get(f"{name.removesuffix('.url')}.type")
        if name.startswith("repositories.") and kind == "composer" and address.startswith(WEB):
            url, authorization = _split(address.removesuffix("/packages.json"))
            host = httpx.URL(url).netloc.decode()
            if user := listed.get(f"http-basic.{host}.username"):
                authorization = basic(user, listed.get(f"http-basic.{host}.password", ""))
            elif token := listed.get(f"bearer.{host}"):
                authorization = f"Bearer {token}"
            registries.append(Registry(url, authorization, listed.get("cafile") or listed.get("capath", "")))
    return registries
