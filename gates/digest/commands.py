"""`hydra digest`."""

import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
lazy import json

import click

from gates import digest as library
lazy from gates.digest.child import run

_SAVED_BYTES = 1 << 30
_FORWARDED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--log-dir",
    envvar="HYDRA_LOG_DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to keep the full log. Default: HYDRA_LOG_DIR, else the temporary folder.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the digest and its sizes as JSON.")
@click.argument("command", nargs=-1, type=click.UNPROCESSED)
def digest(log_dir: Path | None, as_json: bool, command: tuple[str, ...]) -> None:
    """Run COMMAND, or read standard input, and print only what tells of failures.

    The full log is kept on disk if anything is left out. Ends as COMMAND ended.
    """
    log = _Log(log_dir)
    code = 0

    def output() -> Iterator[bytes]:
        nonlocal code
        if command:
            code = yield from run(command, _FORWARDED)
        else:
            yield from iter(lambda: sys.stdin.buffer.read(1 << 16), b"")

    result = library.digest(log.copy(output()), full_log=str(log.path))
    if result.complete:
        with suppress(OSError):
            log.path.unlink()
    elif log.problem:
        click.echo(f"The full log is incomplete or missing: {log.problem}", err=True)
    if as_json:
        click.echo(json.dumps({**result._asdict(), "full_log": None if result.complete else str(log.path)}))
    elif result.text:
        click.echo(result.text.encode(errors="replace"))
    if code < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    sys.exit(code)


class _Log:
    """The full log. A full disk must not change how the command ends."""

    def __init__(self, folder: Path | None) -> None:
        folder = folder or Path(os.environ.get("TMPDIR") or "/tmp")
        self.path = folder.absolute() / f"hydra-{os.urandom(5).hex()}.log"
        self.problem = ""

    def copy(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        chunks = iter(chunks)
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with open(self.path, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                for chunk in chunks:
                    yield chunk
                    file.write(chunk)
                    file.flush()
                    if file.tell() > _SAVED_BYTES:
                        raise OSError("it is larger than 1 GiB")
        except OSError as error:
            self.problem = str(error)
        yield from chunks
