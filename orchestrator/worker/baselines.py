"""What the gates found on a commit of the base, kept for every run that builds on that commit."""

import hashlib
import io
import time
from importlib.metadata import version

import msgspec

from gates.results import Baseline
from orchestrator.pipeline.run import RunKey, Work
from orchestrator.store.blobs import Blobs

FRESH_SECONDS = 6 * 3600
RELEASE = version("hydra-pipeline")


def _name(key: RunKey, work: Work) -> str:
    inputs = msgspec.json.encode(
        [RELEASE, key.forge, key.repo, work.base_commit, work.config], order="sorted"
    )
    return f"baselines/{hashlib.sha256(inputs).hexdigest()}.json"


def save_baseline(blobs: Blobs, key: RunKey, work: Work, baseline: Baseline) -> None:
    blobs.put(_name(key, work), io.BytesIO(msgspec.json.encode(baseline)))


def has_fresh_baseline(blobs: Blobs, key: RunKey, work: Work) -> bool:
    """Tools and sibling repositories move while the base stands still, so an old one is measured again."""
    try:
        age = time.time() - blobs.modified(_name(key, work))
    except FileNotFoundError:
        return False
    # Only decoding shows that it is whole.
    return age < FRESH_SECONDS and load_baseline(blobs, key, work) is not None


def load_baseline(blobs: Blobs, key: RunKey, work: Work) -> Baseline | None:
    try:
        with blobs.open(_name(key, work)) as file:
            return msgspec.json.decode(file.read(), type=Baseline)
    except FileNotFoundError, msgspec.DecodeError:
        return None
