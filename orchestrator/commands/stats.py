"""`hydra stats`."""

import click
import msgspec

from orchestrator.commands.client import connect
from orchestrator.commands.operate import json_option
from orchestrator.commands.terminal import print_json
from orchestrator.publish.markdown import printable
from orchestrator.store import ledger
from orchestrator.store.ledger import Stats, Totals

COLUMNS = ("cost", "calls", "tokens in", "tokens out", "cache hits", "saved")


@click.command()
@click.argument("name", metavar="[RUN]", required=False)
@click.option("--days", type=click.IntRange(1, ledger.KEPT_DAYS), help="How far back, in UTC.  [default: 30]")
@click.option("--repo", default="", metavar="OWNER/NAME", help="Only this repository.")
@json_option
def stats(name: str | None, days: int | None, repo: str, json: bool) -> None:
    """Show cost, cache hits, tokens saved and heads' decisions, for all runs or one."""
    if name and (days or repo):
        raise click.UsageError("--days and --repo do not apply to one run.")
    ask = connect()
    found = ask("run_stats", run=name) if name else ask("stats", days=days or 30, repository=repo)
    if json:
        print_json(found)
    else:
        click.echo(printable(describe(msgspec.convert(found, Stats))))


def describe(found: Stats) -> str:
    if not found.days:
        return "No model calls are recorded."
    tables = {
        "day": found.days,
        "repository": found.repositories,
        "stage": found.stages,
        "model": found.models,
        "head": found.heads,
    }
    rows = [("", *COLUMNS, ""), _row("total", found.total)]
    for title, table in tables.items():
        if table:
            rows += [("",) * len(rows[0]), (f"by {title}", *[""] * (len(rows[0]) - 1))]
            rows += [_row(f"  {name}", totals, decisions=title == "head") for name, totals in table.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            [name.ljust(widths[0]), *map(str.rjust, figures, widths[1:], strict=False), remark]
        ).rstrip()
        for name, *figures, remark in rows
    ]
    if assumed := found.total.assumed_usd:
        lines += ["", f"${assumed:,.2f} of this is a high guess, for models with no known price."]
    return "\n".join(lines)


def _row(name: str, totals: Totals, *, decisions: bool = False) -> tuple[str, ...]:
    return (
        name,
        f"${totals.cost_usd:,.2f}",
        f"{totals.calls:,}",
        f"{totals.input_tokens + totals.cache_read_tokens + totals.cache_write_tokens:,}",
        f"{totals.output_tokens:,}",
        f"{totals.cache_hit_ratio:.0%}",
        f"{totals.tokens_saved:,}" if totals.tokens_saved else "",
        ", ".join(f"{count} {kind}" for kind, count in totals.decisions.items()) if decisions else "",
    )
