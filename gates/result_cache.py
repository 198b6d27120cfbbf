"""Keeps gates' results between runs of `hydra gates`. The pipeline never uses it."""

import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from gates.config import Gate
from gates.inputs import Inputs, digest
from gates.per_file import Kept, Loan
from gates.results import GateResult, Status
from gates.rules.git import GitError

Run = Callable[[dict[str, Gate]], list[GateResult]]


@dataclass(frozen=True)
class ResultCache:
    """One file for each checkout and name, which holds the newest value alone."""

    folder: Path
    root: Path
    env: Mapping[str, str]

    def through(self, gates: dict[str, Gate], run: Run) -> list[GateResult]:
        """Call `run` for the gates whose inputs have changed, or that cannot be cached."""
        inputs = Inputs(self.root, self.env)
        keys = _keys(gates, inputs)
        known = {
            id: replace(result, cached=True, seconds=0)
            for id, key in keys.items()
            if (result := self.get(id, key, GateResult))
        }
        due = {id: gate for id, gate in gates.items() if id not in known}
        with tempfile.TemporaryDirectory(prefix="hydra-cache-", ignore_cleanup_errors=True) as folder:
            loans = self._lend({id: due[id] for id in keys if id in due}, inputs, folder)
            fresh = _run_on_loans(due, loans, run)
            verdicts = {id: due[id] for id in keys if id in due and _is_whole(fresh[id])}
            for id, key in _keys(verdicts, inputs.again()).items():
                if key == keys[id]:  # or a file was saved while the gate ran
                    self.put(id, key, fresh[id])
                    if id in loans and (kept := loans[id].to_keep(fresh[id])):
                        self.put(f"files {id}", loans[id].key, kept)
        return [known.get(id) or fresh[id] for id in gates]

    def get[T](self, name: str, key: str, kind: type[T]) -> T | None:
        with suppress(OSError, msgspec.DecodeError):
            stored_key, _, value = self._file(name).read_bytes().partition(b"\n")
            if stored_key == key.encode():
                return msgspec.json.decode(value, type=kind)
        return None

    def put(self, name: str, key: str, value: object) -> None:
        with suppress(OSError, UnicodeEncodeError):
            data = key.encode() + b"\n" + msgspec.json.encode(value)
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as file:
                file.write(data)
            Path(file.name).replace(self._file(name))

    def _file(self, name: str) -> Path:
        return self.folder / digest([self.root.resolve(), name])

    def _lend(self, gates: Mapping[str, Gate], inputs: Inputs, folder: str) -> dict[str, Loan]:
        loans = {}
        for id, gate in gates.items():
            if not (settings := gate.per_file):
                continue
            if settings.unless and inputs.any_holds(inputs.matching(settings.files), settings.unless):
                continue
            loan = loans[id] = Loan(gate, settings, inputs, Path(tempfile.mkdtemp(dir=folder)))
            loan.lend(self.get(f"files {id}", loan.key, Kept))
        return loans


def _run_on_loans(gates: dict[str, Gate], loans: dict[str, Loan], run: Run) -> dict[str, GateResult]:
    """A gate that had to do without its loan is taken out of `loans`."""
    results = {each.id: each for each in run(gates | {id: loan.gate for id, loan in loans.items()})}
    again = {}
    for id, loan in list(loans.items()):
        if results[id].status is Status.ERROR and results[id].seconds < gates[id].timeout_seconds:
            again[id] = gates[id]  # the cache may be the cause, as under a ruleset's own memory limit
            del loans[id]
        elif loan.was_stale():
            again[id] = loan.gate
            loan.lend(None)
    return results | {each.id: each for each in run(again)} if again else results


def _is_whole(result: GateResult) -> bool:
    return result.status is not Status.ERROR and not result.partial


def _keys(gates: Mapping[str, Gate], inputs: Inputs) -> dict[str, str]:
    try:
        return {id: inputs.of_gate(gate) for id, gate in gates.items() if gate.cache and not gate.network}
    except GitError:
        return {}
