"""Reading and comparing the URLs that sandboxes ask for."""

import ipaddress
import re
from fnmatch import fnmatchcase
from glob import escape
from urllib.parse import quote, unquote, urlsplit

from httpx import URL, InvalidURL

MAX_LENGTH = 2000
# What one server or another would read as a different path.
AMBIGUOUS = re.compile(r"(^|/)\.\.?(/|$)|//|[\\;%?#\x00-\x1f\x7f]")


def read_address(text: str) -> URL | None:
    """None unless it can mean only one thing."""
    try:
        if len(text) > MAX_LENGTH or AMBIGUOUS.search(unquote(urlsplit(text).path, errors="strict")):
            return None
        url = URL(text)
        plain = url.scheme in ("http", "https") and url.host and not url.userinfo
    except ValueError, InvalidURL:
        return None
    return url.copy_with(fragment=None) if plain else None


def printable(text: str) -> str:
    """For a message: short, inert, and without a password or a query."""
    bare = re.sub(r"//[^/]*@", "//", text[:MAX_LENGTH].partition("?")[0], count=1)
    return quote(bare, safe=":/@%+", errors="replace")[:300]


def bare(url: URL) -> URL:
    return url.copy_with(query=None, fragment=None, userinfo=b"")


def folder(address: str) -> URL:
    return URL(address.rstrip("/") + "/")


def same_origin(one: URL, other: URL) -> bool:
    return (one.scheme, one.netloc) == (other.scheme, other.netloc)


def same_file(one: URL, other: URL) -> bool:
    return same_origin(one, other) and one.path == other.path


def below(base: URL, url: URL) -> str | None:
    """The rest of the path, decoded."""
    inside = same_origin(base, url) and url.path.startswith(base.path)
    return url.path.removeprefix(base.path) if inside else None


def moved(url: URL, old: URL, new: URL) -> URL | None:
    """The same place below another folder."""
    if same_origin(old, url) and url.raw_path.startswith(old.raw_path):
        return new.copy_with(raw_path=new.raw_path + url.raw_path.removeprefix(old.raw_path))
    return None


def matches(pattern: str, url: URL) -> bool:
    if not same_origin(URL(pattern), url) or AMBIGUOUS.search(url.path):
        return False
    wanted, given = _segments(URL(pattern)), _segments(url)
    if wanted[-1] == "**":
        wanted, given = wanted[:-1], given[: len(wanted) - 1]
    return len(wanted) == len(given) and all(
        one.count("/") == other.count("/") and fnmatchcase(other, "*".join(map(escape, one.split("*"))))
        for one, other in zip(wanted, given, strict=True)
    )


def _segments(url: URL) -> list[str]:
    return [unquote(segment) for segment in bare(url).raw_path.split(b"/")]


def is_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        # No real name ends in a number: that is an address in one of its older spellings.
        last = host.rstrip(".").rpartition(".")[2]
        return last == "localhost" or not last[:1].isalpha()
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_link_local or address.is_unspecified
