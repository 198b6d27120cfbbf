"""Whether a stage has the programs that a repository needs, in versions that it accepts."""

import shutil
import subprocess
import sys
from pathlib import Path

from containers.browser.replayer import PROGRAMS as BROWSERS
from containers.environment import SYSTEM_PATH
from gates.config_file import ConfigError
from gates.profiles.tree import MAX_FILE_BYTES, Tree
from orchestrator.onboarding.repository import Repository
from orchestrator.onboarding.results import CannotCheck, Outcome
from orchestrator.onboarding.versions import Dialect, Version, dotted, fits, version_in

MANIFESTS = ("pyproject.toml", "package.json", "composer.json")
DEBIAN_PACKAGES = {"node": "nodejs", "php": "php-cli"}
ELSEWHERE = "or use a toolchain image with HYDRA_SANDBOX=docker (docs/sandbox.md)"


def version_of(program: str | Path, option: str = "--version") -> Version | None:
    """None if it does not run."""
    try:
        done = subprocess.run(
            [program, option],
            env={"PATH": SYSTEM_PATH, "COMPOSER_ALLOW_SUPERUSER": "1", "COMPOSER_HOME": "/nonexistent"},
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        )
    except OSError, subprocess.TimeoutExpired:
        return None
    return None if done.returncode else version_in(done.stdout.decode(errors="replace"))


def check(repository: Repository) -> list[Outcome]:
    settings, config = repository.settings, repository.config
    needs = _needs(repository)
    if settings.sandbox != "bubblewrap":
        wanted = ", ".join(f"{program} {versions}".strip() for program, versions, _ in needs)
        image = config.image or settings.stage_image
        mend = f"See that it has {wanted}, and then use `--skip toolchain`."
        raise CannotCheck(f"Stages run in the image {image}, which this check cannot look into.", mend)
    outcomes = [_check_program(*need) for need in needs]
    faults = [outcome for outcome in outcomes if outcome.status != "pass"]
    return faults or [Outcome("pass", ", ".join(outcome.summary for outcome in outcomes) + ".")]


def _needs(repository: Repository) -> list[tuple[str, str, Dialect]]:
    """Each program, with the versions that the repository's manifest accepts."""
    mirror, config = repository.mirror, repository.config
    blobs = {
        entry.path: entry.sha
        for name in MANIFESTS
        for entry in mirror.entries(repository.commit, name)
        if entry.mode.startswith("100") and entry.size <= MAX_FILE_BYTES
    }
    tree = Tree(blobs, lambda path: mirror.contents([blobs[path]])[0])
    try:
        python = tree.table("pyproject.toml", "project").get("requires-python", "")
        engines, php = tree.table("package.json", "engines"), tree.table("composer.json", "require")
    except ConfigError as problem:
        raise CannotCheck(str(problem), f"Correct that on {repository.base}.") from None
    needs: list[tuple[str, str, Dialect]] = [("python", str(python), "python")]
    if "package.json" in blobs:
        needs += [(name, str(engines.get(name, "")), "npm") for name in ("node", "npm")]
    if "composer.json" in blobs:
        needs += [("php", str(php.get("php", "")), "composer"), ("composer", "", "composer")]
    if config.app:
        needs.append(("chromium", "", "npm"))
    return needs


def _check_program(name: str, wanted: str, dialect: Dialect) -> Outcome:
    version: Version | None = sys.version_info[:3]
    mend = (
        "A stage's Python is Hydra's own. Have `setup` make an environment on one that fits "
        "(docs/sandbox.md), and then use `--skip toolchain`."
    )
    if name != "python":
        names = BROWSERS if name == "chromium" else (name,)
        path = next(filter(None, (shutil.which(each, path=SYSTEM_PATH) for each in names)), None)
        if path is None or not Path(path).resolve().is_relative_to("/usr"):
            mend = f"On Debian or Ubuntu: apt-get install {DEBIAN_PACKAGES.get(name, name)}"
            return Outcome(
                "fail", f"{name} is not installed under /usr, and a stage sees nothing else.", mend
            )
        version, mend = version_of(path), f"Install one that fits in /usr/local, {ELSEWHERE}."
    if version is None:
        return Outcome("error", f"`{name} --version` gives no version.", f"Install {name} again.")
    have = f"{name} {dotted(version)}"
    try:
        if not fits(version, wanted, dialect):
            return Outcome("fail", f"Stages have {have}, and the repository asks for {wanted}.", mend)
    except ValueError:
        return Outcome(
            "error", f"Hydra cannot read the range {wanted}.", f"See for yourself that {have} fits."
        )
    return Outcome("pass", have)
