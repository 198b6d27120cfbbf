"""The runtime that HYDRA_SANDBOX names. Each client library is slow to import, so only that one is loaded."""

from orchestrator.sandbox.base import Sandbox
from orchestrator.sandbox.bubblewrap import Bubblewrap
from orchestrator.settings import Settings
from orchestrator.store.store import open_blobs
lazy from orchestrator.sandbox.docker import Docker
lazy from orchestrator.sandbox.kubernetes import Kubernetes


def open_sandbox(settings: Settings) -> Sandbox:
    if settings.sandbox == "docker":
        return Docker(settings)
    if settings.sandbox == "kubernetes":
        return Kubernetes(settings, open_blobs(settings))
    return open_bubblewrap(settings)


def open_bubblewrap(settings: Settings) -> Bubblewrap:
    """On any other runtime, it has no sandboxes and no spares."""
    return Bubblewrap(settings.home / "sandboxes", settings.gateway_folder)
