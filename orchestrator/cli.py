"""`hydra`. Each package owns its commands, and only the one that is called is loaded."""

import sys
from pathlib import Path
from pkgutil import resolve_name
lazy import ast

import click

from agents.toolbox import COMMANDS as AGENTS_COMMANDS
from orchestrator.errors import HydraError

COMMANDS = {
    "demo": "orchestrator.commands.local:demo",
    "run": "orchestrator.commands.local:run",
    "serve": "orchestrator.commands.serve:serve",
    "web": "orchestrator.commands.serve:web",
    "gateway": "orchestrator.commands.serve:gateway",
    "worker": "orchestrator.commands.serve:worker",
    "status": "orchestrator.commands.operate:status",
    "logs": "orchestrator.commands.operate:logs",
    "cancel": "orchestrator.commands.operate:cancel",
    **AGENTS_COMMANDS,
    "skills": "agents.skill_commands:skills",
    "trace": "gates.trace.commands:trace",
    "stats": "orchestrator.commands.stats:stats",
    "dashboard": "orchestrator.commands.operate:dashboard",
    "init": "orchestrator.onboarding.commands:init",
    "doctor": "orchestrator.onboarding.commands:doctor",
}

# httpx would load its own command line, with Rich and Pygments, wherever those are installed.
sys.modules["httpx._main"] = None  # type: ignore[assignment]


def docstring(name: str) -> str:
    """Read from the command's source, since importing every command takes seconds."""
    module, _, function = COMMANDS[name].partition(":")
    source = Path(__file__).parents[1].joinpath(*module.split(".")).with_suffix(".py").read_bytes()
    functions = {node.name: node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)}
    return ast.get_docstring(functions[function]) or ""


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(COMMANDS[cmd_name]) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = formatter.width - 6 - max(map(len, COMMANDS))
        rows = [
            (name, click.Command(name, help=docstring(name)).get_short_help_str(width)) for name in COMMANDS
        ]
        with formatter.section("Commands"):
            formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except HydraError as problem:
            click.echo(f"Error: {problem}", err=True)
            ctx.exit(2)


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hydra-pipeline")
def main() -> None:
    """Takes a labelled issue to a built, tested and reviewed pull request.

    Exit codes: 0 passed, 1 checked and failed, 2 could not check.
    """
