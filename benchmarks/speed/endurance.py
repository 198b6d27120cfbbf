"""Whether a long queue, or a long day, slows Hydra down or makes it grow."""

import re
import time
from pathlib import Path

from benchmarks.speed.hydra import hydra_without_forge
from benchmarks.speed.measuring import family, show

SOAK_MINUTES = 30
SECONDS_BETWEEN_RUNS = 3


def scaling(lab):
    seconds = []
    for count in (100, 1000, 100):  # before and after, since a machine's speed drifts over such a time
        with hydra_without_forge(lab.folder()) as side:
            side.trivial_runs(1)  # a cold start would flatter the ratio
            began = time.perf_counter()
            side.trivial_runs(count)
            seconds.append(time.perf_counter() - began)
    before, many, after = seconds
    sides = {"100 runs": [before, after], "1000 runs": [many, many]}
    show("Runs that are queued at once, seconds", sides, against=[("1000 runs", "100 runs")])


def soak(lab):
    print(f"\nA run every {SECONDS_BETWEEN_RUNS} seconds: minute, runs, Hydra's MB, Redis's MB, open files")
    with hydra_without_forge(lab.folder()) as side:
        processes = family(side.processes)
        redis = [process for process in processes if "redis" in process.name()]
        ours = [process for process in processes if process not in redis]
        began, runs = time.monotonic(), 0
        for minute in range(5, SOAK_MINUTES + 1, 5):
            keys = []
            while time.monotonic() < began + 60 * minute:
                keys.append(side.start_trivial_run())
                time.sleep(SECONDS_BETWEEN_RUNS)
            side.finish(keys)
            runs += len(keys)
            files = sum(process.num_fds() for process in ours)
            print(f"{minute:4}{runs:6}{_heap(ours):8.1f}{_heap(redis):8.1f}{files:6}", flush=True)


def _heap(processes):
    """Without the libraries' pages, whose share changes with whatever else runs on the machine."""
    totals = (Path(f"/proc/{process.pid}/smaps_rollup").read_text() for process in processes)
    return sum(int(re.search(r"Pss_Anon: +(\d+)", text)[1]) for text in totals) * 1024 / 1e6
