"""Finds provider tokens and private keys in text. It never goes online."""

import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

lazy from kingfisher_sdk import Rules, Scanner  # with its rules, 50 MB that few processes need

# A hit stops a run, so these are only Kingfisher's rules for tokens with a shape of their own. The rest of
# its catalogue guesses from a nearby word, or matches keys that are meant to be public.
_BETTERLEAKS = """
    1password-service-account-token age-secret-key anthropic-admin-api-key anthropic-api-key
    aws-access-token aws-amazon-bedrock-api-key-long-lived buildkite-user-access-token databricks-api-token
    digitalocean-access-token digitalocean-refresh-token dockerhub-organization-access-token
    dockerhub-personal-access-token doppler-api-token github-app-token github-fine-grained-pat github-oauth
    github-pat github-refresh-token gitlab-deploy-token gitlab-pat gitlab-pat-routable
    gitlab-pat-routable-versioned gitlab-ptt gitlab-runner-authentication-token grafana-service-account-token
    groq-api-key hashicorp-tf-api-token huggingface-access-token linear-api-key openai-api-key
    perplexity-api-key planetscale-password pulumi-api-token pypi-upload-token rubygems-api-token
    sentry-org-token sentry-user-token shopify-access-token shopify-shared-secret slack-bot-token
    slack-user-token slack-webhook-url stripe-access-token supabase-management-token vault-service-token
"""
KINDS = {f"betterleaks.{kind}": kind for kind in _BETTERLEAKS.split()} | {
    "veles.secrets/digitaloceanapikey": "digitalocean-pat",
    "veles.secrets/grokxaiapikey": "xai-api-key",
    "veles.secrets/herokuplatformkey": "heroku-api-key",
    "veles.secrets/npmjsaccesstoken": "npm-access-token",
    "veles.secrets/openrouter": "openrouter-api-key",
    "veles.secrets/postmanapikey": "postman-api-key",
    "veles.secrets/sendgrid": "sendgrid-api-key",
    "veles.secrets/slackappleveltoken": "slack-app-token",
}
"""The kind of secret, by rule id."""

# What a match must also hold, where the rule alone takes placeholders, test keys or `s.aLongMethodName`.
_MUST_HOLD = {
    "openrouter-api-key": r"[0-9a-f]{64}",
    "slack-bot-token": r"-[A-Za-z0-9]{24}",
    "stripe-access-token": r"_(live|prod)_[A-Za-z0-9]{24}",
    "vault-service-token": r"^hvs\.",
}
# Kingfisher's rule takes any code between two markers for a key, and is quadratic. This one wants key
# material, after at most a few header lines or the punctuation of a string literal.
_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    rb"(?:(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]{0,100}+|\\[nr]|[^A-Za-z0-9]){0,200}+"
    rb"(?=[A-Za-z0-9+/\\]{0,40}[a-z])(?=[A-Za-z0-9+/\\]{0,40}[A-Z])[A-Za-z0-9+/\\]{60}"
)
# Many rules want a space or a quote after the token, and NUL bytes would be taken for UTF-16.
_TO_SPACES = bytes.maketrans(b"\0,)]}<&", b" " * 7)
# Rules that span lines are not all linear, so the text is scanned in overlapping windows.
_WINDOW_BYTES = 16 << 10
_MARGIN_BYTES = 2 << 10

# How each kind of token begins. Text with none of these is not scanned, which spares compiling the rules.
_PREFIXES = r"""
    ops_ AGE-SECRET- \bsk- sk-or- \b[sr]k_ bkua_ do[op]_ (?i:dor_) dckr_ dp\.pt\. gh[opsur]_ github_ gl[dr]t-
    glp[at]t- glsa_ (?i:gsk_) \.atlasv1\. \bhf_ lin_api_ pplx- (?i:pscale_) \bpul- pypi- rubygems_ sntry[su]_
    shp(?:at|ss)_ xox[bpe]- xapp- \bsbp_ hvs\. xai- HRKU- npm_ PMAK- SG\.
"""
_HINTS = [
    re.compile(pattern.encode())
    for pattern in (
        r"[_.-](?=[\w+/=.-]{20})(?:" + "|".join(f"(?<={prefix})" for prefix in _PREFIXES.split()) + ")",
        r"A(?:(?:3T[A-Z0-9]|KIA|SIA|BIA|CCA)[A-Z2-7]{16}\b|BSK[A-Za-z0-9+/]{109})",
        r"dapi[a-f0-9]{32}",
        r"hooks.slack.com/",
    )
]

_lock = threading.Lock()


@dataclass(frozen=True, order=True)
class Secret:
    line: int
    """Counted from 1. Only a line feed ends a line."""
    kind: str
    """Such as "github-pat" or "private-key"."""


def find_secrets(text: str) -> list[Secret]:
    """The secrets in `text`, in order. No comment in the text can excuse one."""
    data = text.encode(errors="replace")
    keys = ((match.start(), "private-key") for match in _PRIVATE_KEY.finditer(data))
    found = set()
    line, counted = 1, 0
    for offset, kind in sorted([*keys, *_tokens(data)]):
        line += data.count(b"\n", counted, offset)
        counted = offset
        found.add(Secret(line, kind))
    return sorted(found)


def load_scanner() -> Scanner:
    """The shared scanner. Compiling its rules takes seconds, until Kingfisher has them in its disk cache."""
    with _lock:
        return _compile()


@cache
def _compile() -> Scanner:
    # Without a detection policy, Kingfisher honours no inline pragma.
    return Scanner(Rules(confidence="medium"), base64=False)


def _tokens(data: bytes) -> Iterator[tuple[int, str]]:
    """Each token's offset and kind."""
    if not any(hint.search(data) for hint in _HINTS):
        return
    data = data.translate(_TO_SPACES).replace(b"-----", b"---- ")  # keeps the private key rule idle
    for start in range(0, len(data), _WINDOW_BYTES):
        first, end = max(0, start - _MARGIN_BYTES), start + _WINDOW_BYTES
        for finding in load_scanner().scan(data[first : end + _MARGIN_BYTES]):
            kind = KINDS.get(finding.rule_id)
            offset = first + finding.location["start_offset"]
            if kind and start <= offset < end and re.search(_MUST_HOLD.get(kind, ""), finding.secret):
                yield offset, kind
