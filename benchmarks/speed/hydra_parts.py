"""Runs some of Hydra's parts, as `hydra serve` does: python -m benchmarks.speed.hydra_parts NAME...

Its sandboxes get a copy of Hydra in which `trivial_stage` replaces the stages' own modules.
"""

import compileall
import shutil
import signal
import sys
from pathlib import Path

from orchestrator.gateway.app import run_gateway
from orchestrator.sandbox import filesystem
from orchestrator.service import Service
from orchestrator.settings import load_settings
from orchestrator.web.app import run_web
from orchestrator.worker.main import run_worker

PARTS = {"web": run_web, "gateway": run_gateway, "worker": run_worker}


def main():
    settings = load_settings(env_file=False)
    copy = settings.home / "code"
    for package in filesystem.PACKAGES:
        shutil.copytree(filesystem.HOST_PACKAGES / package, copy / package)
    for stage in ("baseline", "build", "quality", "browser", "review"):
        shutil.copy(Path(__file__).with_name("trivial_stage.py"), copy / f"containers/stages/{stage}.py")
    for unused in ("agents/engines/claude_code.py", "containers/browser/tester.py"):
        (copy / unused).write_text("")  # or a spare sandbox would load an agent that no stage runs
    compileall.compile_dir(copy, quiet=1)
    filesystem.HOST_PACKAGES = copy
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with Service(settings, {name: PARTS[name] for name in sys.argv[1:]}) as service:
        (settings.home / "ready").touch()
        service.keep_running()


if __name__ == "__main__":
    main()
