"""The demo's app before and after its change, and the browser stage on it, without a sandbox."""

from copy import replace

import msgspec

from containers.browser import recording, typescript
from containers.protocol import Feedback, Stage
from containers.stages import browser
from gates.app_config import App
from gates.openspec.reader import read_folder
from orchestrator.demo import script as demo
from orchestrator.demo.scripted_model import steps
from tests.rig.agent_stage import Bench
from tests.rig.hydra import free_port

SPEC = f"openspec/changes/{demo.CHANGE}/specs/catalogue/spec.md"


def files():
    paths = [path for path in demo.APP.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    return {str(path.relative_to(demo.APP)): path.read_text() for path in paths}


def built():
    """The files that a correct build changes."""
    base = files()
    render = base[demo.PAGE].partition("def render(")[0] + demo.SEARCH_BOX.rpartition("    return PAGE")[0]
    web = base[demo.WEB].replace("    html = page.render(catalogue.all_books())\n", demo.READ_QUERY)
    search = demo.SEARCH.replace(demo.CASE_SENSITIVE, demo.ANY_CASE)
    return {
        demo.PAGE: render + demo.NO_MATCH.replace("{query}", "{escape(query)}"),
        demo.WEB: web.replace("from . import", "from urllib.parse import parse_qs\n\nfrom . import"),
        demo.CATALOGUE: base[demo.CATALOGUE].replace("    return sorted(BOOKS)\n", search),
    }


def spec(**scenarios):
    """A delta spec. A scenario's name is its keyword, and its THEN the value."""
    parts = (
        f"#### Scenario: {name}\n- WHEN a visitor acts\n- THEN {then}\n" for name, then in scenarios.items()
    )
    return "## ADDED Requirements\n\n### Requirement: Search\nIt SHALL work.\n\n" + "\n".join(parts)


class BrowserBench(Bench):
    """`start` may hold `{port}`."""

    def __init__(self, folder, base=None, start="python3 -m shelf {port}", **app):
        super().__init__(folder, files() | (base or {}))
        self.artifacts = folder / "artifacts"
        self.artifacts.mkdir()
        self.environment["TMPDIR"] = "/tmp"  # Chromium's socket needs a short path
        port = free_port()
        settings = {"start": start.format(port=port), "url": f"http://127.0.0.1:{port}", "wait_seconds": 3}
        self.app = msgspec.convert(settings | app, App)

    def context(self, *arguments, **fields):
        return replace(
            super().context(*arguments, **{"app": self.app, "silence_seconds": 240} | fields),
            artifacts=self.artifacts,
        )

    def browse(self, *replies, script=None, change=demo.CHANGE, after=None, **fields):
        """`after` is the last result, on a re-check."""
        result = self.run(
            script or steps(*replies),
            Stage.BROWSER,
            browser.run,
            change=change and read_folder(self.workspace / "openspec/changes" / change),
            feedback=Feedback(scenarios=after.scenarios if after else ()),
            **fields,
        )
        assert self.git("status", "--porcelain") == ""
        return result

    def replace(self, path, old, new):
        text = (self.workspace / path).read_text()
        assert old in text
        return self.commit({path: text.replace(old, new)})

    def record(self, key, code):
        """Commits a recording as an earlier change would have, and returns its path."""
        path = f"{self.app.recordings}/{recording.file_stem(key)}.py"
        names = {"requirement": "Earlier", "scenario": key, "text": "THEN it works", "digest": "0"}
        steps = typescript.read_steps(code)
        self.commit({path: recording.write(recording.Recording(key=key, path=path, steps=steps, **names))})
        return path

    @property
    def recordings(self):
        return self.git("ls-files", self.app.recordings).split()


def outcomes(result):
    return [str(scenario.outcome) for scenario in result.scenarios]
