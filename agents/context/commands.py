"""`hydra read`, `search` and `ask`. Each imports only what it needs: an agent starts them all day."""

import sys
from collections.abc import Sequence
lazy import json

import click

lazy from agents.context import asking, reading, searching

_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.command()
@click.argument("file")
@click.argument("symbol", required=False)
@click.option("--lines", "span", metavar="FROM-TO", help="Print these lines: 20-50, 20- or 20.")
@click.option("--outline", is_flag=True, help="List what the file defines, with line numbers.")
@click.option("--comments", is_flag=True, help="Include the comment above SYMBOL.")
@_json
def read(
    file: str, symbol: str | None, span: str | None, outline: bool, comments: bool, as_json: bool
) -> None:
    """Print one symbol of FILE, some of its lines, or its outline.

    SYMBOL is a name such as total, Cart.total or Cart::total. Exit code 1: it is not there.
    """
    if (symbol is not None) + (span is not None) + outline != 1:
        raise click.UsageError("Give one of SYMBOL, --lines and --outline.")
    if symbol is not None:
        found = reading.read_symbol(file, symbol, comments=comments)
    else:
        found = reading.read_outline(file) if span is None else reading.read_lines(file, span)
    if as_json:
        parts = [
            part._asdict() | ({} if outline else {"text": "\n".join(found.lines[part.start - 1 : part.end])})
            for part in found.parts
        ]
        _print_json({"path": file, "parts": parts, "note": found.note})
    else:
        _print(found.shown, found.note)
    sys.exit(0 if found.parts or outline else 1)


@click.command()
@click.argument("text")
@click.argument("paths", nargs=-1)
@click.option("--regex", "-E", is_flag=True, help="TEXT is a POSIX extended regular expression.")
@click.option("--ignore-case", "-i", is_flag=True, help="Match either letter case.")
@click.option("--limit", type=click.IntRange(min=1), default=40, show_default=True, help="Lines to print.")
@_json
def search(
    text: str, paths: tuple[str, ...], regex: bool, ignore_case: bool, limit: int, as_json: bool
) -> None:
    """Find TEXT in the files under this folder, definitions first.

    Files that git ignores are left out. Exit code 1: no match.
    """
    found = searching.search(text, paths, regex=regex, ignore_case=ignore_case, limit=limit)
    if as_json:
        hits = [
            {"path": path, "line": line, "text": matched, "defines": symbol.name if symbol else None}
            for path, line, matched, symbol in found.hits
        ]
        _print_json({"matches": hits, "total": found.total})
    else:
        _print(found.shown, "" if found.total else "No match.")
    sys.exit(0 if found.total else 1)


@click.command()
@click.argument("question", nargs=-1, required=True)
@click.option("--url", envvar="HYDRA_ASK_URL", show_envvar=True, required=True, help="The model's server.")
@click.option(
    "--model", envvar="HYDRA_ASK_MODEL", show_envvar=True, default="default", help="Its name there."
)
@click.option("--key", envvar="HYDRA_ASK_KEY", default="", hidden=True)
@_json
def ask(question: tuple[str, ...], url: str, model: str, key: str, as_json: bool) -> None:
    """Have a small local model pick read-only probes, and print their lines.

    The server speaks OpenAI's chat completions, as llama.cpp and Ollama do. Exit code 2: no probe could run.
    """
    evidence = asking.ask(" ".join(question), url=url, model=model, key=key)
    if as_json:
        _print_json({"probes": [each._asdict() for each in evidence]})
    else:
        for each in evidence:
            ending = [f"[Failed: {each.error}]"] if each.error else ["[Nothing.]"]
            heading = f"[{each.probe} {each.argument!r}]" if each.argument else f"[{each.probe}]"
            _print([heading, *(each.lines or ending), *["[The rest is left out.]"] * each.cut])
    sys.exit(2 if all(each.error for each in evidence) else 0)


def _print(lines: Sequence[str], note: str = "") -> None:
    if lines:
        click.echo("\n".join(lines).encode(errors="replace"))
    if note:
        click.echo(note, err=True)


def _print_json(value: object) -> None:
    click.echo(json.dumps(value))
