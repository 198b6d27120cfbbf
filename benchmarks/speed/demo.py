"""`hydra demo` against the programs that it runs, started one after another with no Hydra and no sandbox."""

import json
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from benchmarks.speed.measuring import listens, running, show, until
from benchmarks.tokens import CLAUDE
from containers.environment import BASE_PYTHON, SYSTEM_PATH
from gates.rules.semgrep.leads import OWN_RULES
from orchestrator.demo import script
from orchestrator.demo.browsing import browser
from orchestrator.demo.scripted_model import ScriptedModel, finish, steps
from orchestrator.local.checkout import Checkout
from tests.rig.hydra import clean_environment, free_port, hydra_command

TOOLS = "Bash,Read,Edit,Write"
CHROMIUM = shutil.which("chromium-headless-shell") or shutil.which("chromium")
PLAYWRIGHT_MCP = ["-m", "playwright", "mcp", "--headless", "--isolated", "--no-sandbox", "--executable-path"]


def demo(lab):
    seconds = defaultdict(list)
    for _ in range(lab.rounds):
        for name, side in {"Hydra": _through_hydra, "bare": _bare}.items():
            folder, began = lab.folder(), time.perf_counter()
            side(folder)
            seconds[name].append(time.perf_counter() - began)
    show("The demo, seconds", seconds, against=[("Hydra", "bare")])


def _through_hydra(folder):
    environment = clean_environment(HYDRA_HOME=str(folder))
    subprocess.run(hydra_command("demo"), cwd=folder, env=environment, check=True, capture_output=True)


def _bare(folder):
    app = Checkout.create(folder / "app", script.APP).root
    base = shutil.copytree(app, folder / "base")
    (folder / ".gitconfig").write_text("[user]\nname = Hydra\nemail = hydra@hydra.invalid\n")
    assert _gates(app)
    _agent(app, "# builder, #1")
    assert not _gates(app)
    _agent(app, "# builder, fix round, #1")
    assert _gates(app)
    with _serving(app) as url, _serving(base) as base_url:
        _tester(app, url)
        _replay(url, base_url)
    _agent(app, "# code-reviewer, #1")
    _semgrep(app)
    _agent(app, "# security-reviewer, #1")
    assert _gates(app)
    with _serving(app) as url:
        _replay(url)
    _agent(app, "# applier, #1")


def _gates(app):
    commands = ("python3 -m compileall -q shelf tests", "python3 -m unittest")
    done = [
        subprocess.run(each, shell=True, cwd=app, env=_plain(app), capture_output=True) for each in commands
    ]
    return not any(each.returncode for each in done)


def _agent(app, task, replies=script.script, flags=(f"--tools={TOOLS}", f"--allowedTools={TOOLS}")):
    command = [CLAUDE, "-p", "--model=claude-sonnet-5-6", '--json-schema={"type":"object"}', *flags]
    with ScriptedModel(replies) as model:
        access = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "dummy"}
        environment = _plain(app) | access | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        done = subprocess.run(command, input=task, cwd=app, env=environment, capture_output=True, text=True)
    assert '"summary"' in done.stdout and not any(turn.last_failed for turn in model.requests), done


def _tester(app, url):
    server = {"command": sys.executable, "args": [*PLAYWRIGHT_MCP, CHROMIUM]}
    replies = []
    for text in ("Austen", "moby", "Tolstoy"):
        replies += [browser("close"), browser("navigate", url=url), script.search_for(text)[1]]
    servers = json.dumps({"mcpServers": {"browser": server}})
    flags = ("--tools=", "--allowedTools=mcp__browser", f"--mcp-config={servers}")
    _agent(app, "# tester, #1", steps(*replies[1:], finish()), flags)


def _replay(*urls):
    subprocess.run([sys.executable, Path(__file__).with_name("demo_replay.py"), *urls], check=True)


def _semgrep(app):
    engine = Path(find_spec("semgrep").origin).with_name("bin") / "semgrep-core"
    command = ["osemgrep", "scan", "--experimental", "--metrics=off", "--disable-version-check"]
    command += [f"--config={OWN_RULES}", "shelf", "tests"]
    subprocess.run(command, executable=engine, cwd=app, env=_plain(app), check=True, capture_output=True)


@contextmanager
def _serving(app):
    port = free_port()
    with running(["python3", "-m", "shelf", port], app, env=_plain(app)):
        until(lambda: listens(port), "the app listens", 60, pause=0.01)
        yield f"http://127.0.0.1:{port}"


def _plain(app):
    """With the Python that a stage gets."""
    return {"PATH": f"{BASE_PYTHON.parent}:{SYSTEM_PATH}", "HOME": str(app.parent)}
