"""`hydra gates`."""

import gc
import os
import signal
import sys
from functools import partial
from pathlib import Path

import click
import msgspec
lazy import yaml

from gates.capping import MAX_FINDINGS, cap_findings
from gates.config import RepoConfig
from gates.config_file import ConfigError
from gates.local import Outcome, check, find_root, read_config
from gates.reports.output import details, sarif
from gates.results import GateResult, Status
from gates.rules.cache import user_cache
from gates.rules.git import GitError
from gates.verdicts import blocks, count, describe, remarks

_EXIT_CODES = {Status.PASS: 0, Status.FAIL: 1, Status.ERROR: 2}


@click.command()
@click.option("--base", metavar="REF", help="Count what the merge base with REF has too as inherited.")
@click.option(
    "--only", metavar="ID", multiple=True, help='Run just this gate, or all "rules". May be repeated.'
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option("--sarif", "as_sarif", is_flag=True, help="Print the findings as SARIF.")
@click.option("--offline", is_flag=True, envvar="HYDRA_OFFLINE", help="Skip the gates that need a network.")
@click.option("--no-cache", is_flag=True, help="Use no result of an earlier run.")
@click.option(
    "--list", "listing", is_flag=True, help="Show the profile, the setup and the gates, and run nothing."
)
@click.pass_context
def gates(
    context: click.Context,
    base: str | None,
    only: tuple[str, ...],
    as_json: bool,
    as_sarif: bool,
    offline: bool,
    no_cache: bool,
    listing: bool,
) -> None:
    """Run the gates and the built-in rules on this checkout, as it is now.

    The commands run as you, with no sandbox, and "setup" is not run.
    Exit code 0: passed. 1: checked and failed. 2: could not check.
    """
    if as_sarif and (as_json or listing):
        raise click.UsageError("--sarif goes with neither --json nor --list.")
    # A gate has its own process group, which these signals do not reach. Unwinding ends it.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        previous = signal.signal(number, lambda *_: sys.exit(_EXIT_CODES[Status.ERROR]))
        context.call_on_close(partial(signal.signal, number, previous))

    # The rules' facts are many small objects that all stay alive, so collecting often only costs time.
    context.call_on_close(partial(gc.set_threshold, *gc.get_threshold()))
    gc.set_threshold(100_000)

    root = find_root(Path.cwd())
    config = RepoConfig()
    try:
        config = read_config(root)
        if listing:
            _list(config, as_json)
            return
        cache = None if no_cache else user_cache()
        outcome = check(
            root,
            config,
            env=os.environ,
            base=base,
            only=only,
            offline=offline,
            cache=cache,
            log=_show_progress,
        )
    except (ConfigError, GitError, OSError) as error:
        outcome = Outcome(Status.ERROR, str(error).encode(errors="replace").decode())

    problem = outcome.summary if outcome.status is Status.ERROR else ""
    results = [
        cap_findings(each, sys.maxsize if as_json or as_sarif else MAX_FINDINGS) for each in outcome.gates
    ]
    if as_json:
        verdict = {"status": outcome.status, "summary": outcome.summary, "remarks": remarks(config, results)}
        click.echo(msgspec.json.encode({**verdict, "gates": results}))
    elif as_sarif:
        click.echo(msgspec.json.encode(sarif(results, problem)))
    else:
        _show(results, config, only)
    if problem:
        click.echo(f"Could not check. {problem}", err=True)
    context.exit(_EXIT_CODES[outcome.status])


def _list(config: RepoConfig, as_json: bool) -> None:
    def brief(gate: msgspec.Struct) -> dict[str, object]:
        fields = msgspec.structs.fields(gate)
        return {each.name: value for each in fields if (value := getattr(gate, each.name)) != each.default}

    listed = {id: brief(gate) for id, gate in config.gates.items()}
    data = msgspec.json.encode({"profile": config.profile, "setup": config.setup, "gates": listed})
    click.echo(
        data if as_json else yaml.safe_dump(msgspec.json.decode(data), sort_keys=False, width=10_000).rstrip()
    )


def _show_progress(line: str) -> None:
    if sys.stderr.isatty():
        click.secho(line, dim=True, err=True)


def _show(results: list[GateResult], config: RepoConfig, only: tuple[str, ...]) -> None:
    clean_rules = 0
    for result in results:
        if result.status is Status.PASS and not result.findings and result.id not in (*config.gates, *only):
            clean_rules += 1
            continue
        colour = "red" if blocks(result) else "green" if result.status is Status.PASS else "yellow"
        click.secho(describe(result) + (" [cached]" if result.cached else ""), fg=colour)
        if text := details(result):
            click.echo(text)
    if clean_rules:
        click.secho(f"{count(clean_rules, 'built-in rule')} found nothing", fg="green")
    if config.disabled and not only:
        click.secho(f"Turned off: {', '.join(config.disabled)}", fg="yellow")
