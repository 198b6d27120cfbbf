"""`hydra run` and `hydra demo`: the whole pipeline on a local checkout, with no forge."""

import signal
import sys
from contextlib import ExitStack
from pathlib import Path

import click

from orchestrator.commands.summary import as_json, ending, print_json
from orchestrator.errors import HydraError
from orchestrator.local.checkout import Checkout
from orchestrator.local.session import new_home, run_locally
from orchestrator.pipeline.run import Command, Phase
from orchestrator.settings import Settings, load_settings
lazy from orchestrator.demo import script
lazy from orchestrator.demo.scripted_model import ScriptedModel

json_option = click.option(
    "--json", "json", is_flag=True, help="Print the result as JSON, and progress to stderr."
)


@click.command()
@click.argument("change")
@click.option(
    "--issue", type=click.IntRange(min=0), default=0, help="The issue for the branch's name and the commits."
)
@click.option(
    "--rebuild", is_flag=True, help="Start over if the branch exists, keeping it under another name."
)
@json_option
def run(change: str, issue: int, rebuild: bool, json: bool) -> None:
    """Build, test and review CHANGE as it is committed here. Leaves a branch and a report."""
    checkout = Checkout.find(Path.cwd())
    # A .env that came with the repository could send the model key anywhere.
    settings = load_settings(env_file=not checkout.tracks(Path(".env").absolute()))
    if not (settings.model_keys or settings.operator_file.providers):
        raise HydraError("Set HYDRA_MODEL_KEY. To see Hydra work without one, try `hydra demo`.")
    settings = settings.model_copy(update={"home": new_home(settings)})
    _build(settings, checkout, Path(change).name, issue, Command.REBUILD if rebuild else Command.BUILD, json)


@click.command()
@json_option
def demo(json: bool) -> None:
    """Run the whole pipeline on a small example app. Needs no account or key."""
    settings = load_settings()
    settings = settings.model_copy(update={"home": new_home(settings), "config": None})
    checkout = Checkout.create(settings.home / "app", script.APP)
    with ExitStack() as stack:
        if not settings.model_keys:
            model = stack.enter_context(ScriptedModel(script.script))
            settings = settings.model_copy(update={"model_url": model.url, "model_key": "scripted"})
            click.echo(
                "HYDRA_MODEL_KEY is not set, so the model's replies are scripted, and nothing is charged.\n"
                "The agent, the sandboxes, the gates and git are real.\n",
                err=True,
            )
        _build(settings, checkout, script.CHANGE, 1, Command.BUILD, json)


def _build(
    settings: Settings, checkout: Checkout, change: str, number: int, command: Command, json: bool
) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    finished, report = run_locally(
        settings, checkout, change, number, command, lambda line: click.echo(line, err=json)
    )
    if json:
        print_json(as_json(finished) | {"repository": str(checkout.root), "report": str(report)})
    else:
        click.echo(ending(finished))
        if finished.work and finished.pushed:
            click.echo(f"Branch: {finished.work.branch}, in {checkout.root}")
        click.echo(f"Report: {report}")
    sys.exit(0 if finished.phase is Phase.DONE else 1 if finished.stop and not finished.stop.error else 2)
