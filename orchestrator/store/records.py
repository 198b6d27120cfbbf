"""How values are written to Redis. Each record carries the version of its format."""

import msgspec

from orchestrator.errors import HydraError

FORMAT = 1


class _Envelope(msgspec.Struct):
    format: int
    value: msgspec.Raw


class Codec[T]:
    def __init__(self, kind: type[T]) -> None:
        self._decoder = msgspec.json.Decoder(kind)

    def encode(self, value: T) -> bytes:
        return msgspec.json.encode({"format": FORMAT, "value": value})

    def decode(self, data: bytes | str) -> T:
        envelope = msgspec.json.decode(data, type=_Envelope)
        if envelope.format > FORMAT:
            raise HydraError(f"A newer Hydra wrote this data (format {envelope.format}). Upgrade this one.")
        return self._decoder.decode(envelope.value)
