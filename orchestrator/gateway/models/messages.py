"""Anthropic's Messages API."""

import msgspec
from msgspec import Struct

from orchestrator.gateway.models import fit, request
from orchestrator.gateway.models.prices import Tokens
from orchestrator.gateway.models.provider import secret_of
from orchestrator.gateway.models.wire import Body, Count, Headers, Reading, ToolCall, Wire, without

BETA, VERSION = "anthropic-beta", "anthropic-version"


class _CacheWrites(Struct):
    ephemeral_1h_input_tokens: Count = None


class _Counts(Struct):
    input_tokens: Count = None
    output_tokens: Count = None
    cache_read_input_tokens: Count = None
    cache_creation_input_tokens: Count = None
    cache_creation: _CacheWrites | None = None


class _Event(Struct):
    """A streamed event, or a whole message."""

    type: str = ""
    usage: _Counts | None = None
    message: _Event | None = None
    delta: msgspec.Raw = msgspec.Raw(b"")


class _Block(Struct):
    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    input: Body = {}


class _Message(Struct):
    content: list[_Block] | str = ""

    def blocks(self, kind: str) -> list[_Block]:
        return [] if isinstance(self.content, str) else [each for each in self.content if each.type == kind]


class Messages(Wire):
    path = "/v1/messages"
    free_paths = ("/v1/messages/count_tokens",)
    broken_stream = (
        b'\nevent: error\ndata: {"type":"error","error":'
        b'{"type":"api_error","message":"The provider\'s stream broke."}}\n\n'
    )

    def checked(self, raw: bytes, *, generating: bool) -> Body:
        return request.checked(raw, generating=generating)

    def address(self, url: str, path: str) -> str:
        return url.rstrip("/").removesuffix("/v1") + path

    def passed_headers(self, asked: Headers) -> Headers:
        betas = (each for name, value in asked.items() if name == BETA for each in value.split(","))
        version = asked.get(VERSION, "")
        headers = {VERSION: version if _is_word(version) else "2023-06-01"}
        return _with_betas(headers, list(filter(_is_word, map(str.strip, betas))))

    def key_headers(self, key: str) -> Headers:
        secret = secret_of(key)
        return {"x-api-key": secret} if secret == key.strip() else {"authorization": f"Bearer {secret}"}

    def fitted(self, body: Body, headers: Headers, model: str) -> tuple[Body, Headers]:
        body, betas = fit.fit(body, headers[BETA].split(",") if BETA in headers else [], model)
        return body, _with_betas({VERSION: headers[VERSION]}, betas)

    def output_limit(self, body: Body) -> int:
        return int(body["max_tokens"])

    def capped(self, body: Body, tokens: int) -> Body:
        return fit.capped(body, tokens)

    def reading(self, document: bytes) -> Reading:
        event = msgspec.json.decode(document, type=_Event)
        counts = (event.message or event).usage or _Counts()
        reported = (
            counts.input_tokens,
            counts.output_tokens,
            counts.cache_read_input_tokens,
            counts.cache_creation_input_tokens,
            counts.cache_creation.ephemeral_1h_input_tokens if counts.cache_creation else 0,
        )
        return Reading(
            Tokens(*(count or 0 for count in reported)),
            output_bytes=len(event.delta),
            output_counted=event.message is None and counts.output_tokens is not None,
            ended=event.type == "message_stop",
        )

    def tool_calls(self, message: Body) -> list[ToolCall]:
        blocks = msgspec.convert(message, _Message).blocks("tool_use")
        return [ToolCall(block.id, block.name, block.input) for block in blocks]

    def followed_by(self, body: Body, text: str, tokens: int) -> Body:
        # A system message may be followed only by the assistant's turn, or by more of its kind.
        role = "system" if body["messages"][-1].get("role") == "system" else "user"
        # A change to the thinking budget would miss the cache, so the answer gets room on top of it.
        thinking = (body.get("thinking") or {}).get("budget_tokens")
        return without(body, "stream") | {
            "messages": [*body["messages"], {"role": role, "content": text}],
            "max_tokens": min(body["max_tokens"], tokens + (thinking if isinstance(thinking, int) else 0)),
        }

    def answer(self, reply: bytes) -> str:
        return "\n".join(block.text for block in msgspec.json.decode(reply, type=_Message).blocks("text"))


def _with_betas(headers: dict[str, str], betas: list[str]) -> Headers:
    return headers | {BETA: ",".join(betas)} if betas else headers


def _is_word(text: str) -> bool:
    return text.isascii() and text.replace("-", "").isalnum()
