"""Keeps a command's noise out of the conversation.

Claude Code lets no hook replace the output of a command that fails. So the command itself is rewritten, to
write to a log and then run this module, which prints what the agent should see.
"""

import shlex
import sys
from pathlib import Path

from gates.digest import PASS_THROUGH, digest

LIMIT = 12_000
"""The characters of one command's output that reach the model."""
FAILURE_LIMIT = 9000
"""Claude Code cuts the middle out of a failure that is longer than 10,000."""


def captured(command: str, log: Path, *, is_check: bool) -> str:
    """The same command, with the same exit code and the same effect on the working directory."""
    paths = (log, log.with_suffix(".cwd"), log.with_suffix(".shown"))
    file, folder, seen = (shlex.quote(str(path)) for path in paths)
    show = shlex.join([sys.executable, "-I", "-m", __spec__.name, str(log), "check" if is_check else "other"])
    # Most output is too short to be worth starting Python for.
    is_short = f"(( $(command -p wc -c <{file}) <= {PASS_THROUGH} ))"
    choose = f"if {is_short}; then command -p tee {seen} <{file}; else {show} $code; fi"
    return (
        f"( eval {shlex.quote(command)}; code=$?; pwd >{folder}; exit $code ) >{file} 2>&1; code=$?; "
        f'{choose}; [ -s {folder} ] && cd "$(<{folder})"; (exit $code)'
    )


def shown(log: Path, *, is_check: bool, failed: bool) -> str:
    limit = FAILURE_LIMIT if failed else LIMIT
    with log.open("rb") as file:
        if not is_check and log.stat().st_size <= limit:
            return file.read().decode(errors="replace")
        return digest(iter(lambda: file.read(1 << 16), b""), full_log=str(log), limit=limit).text


def cut(text: str, limit: int, whole: Path) -> str:
    """Both ends of the text, in whole lines where it has lines."""
    head, tail = text[: limit * 2 // 3], text[-(limit // 4) :]
    head, tail = head.rpartition("\n")[0] or head, tail.partition("\n")[2] or tail
    return f"{head}\n[Left out {len(text) - len(head) - len(tail):,} characters. All of it: {whole}]\n{tail}"


def main(path: str, kind: str, code: str) -> None:
    text = shown(Path(path), is_check=kind == "check", failed=code != "0").encode(errors="replace")
    sys.stdout.buffer.write(text)
    Path(path).with_suffix(".shown").write_bytes(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
