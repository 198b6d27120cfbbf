"""Which images a stage runs in and beside, and what Hydra expects of them."""

from fnmatch import fnmatchcase

from containers.environment import WITHOUT_SETUP
from containers.protocol import Cause, Job, Stage
from gates.environment import Service
from orchestrator.sandbox.base import SandboxError
from orchestrator.sandbox.settings import RuntimeSettings

PYTHON = "/opt/hydra/bin/python"


def command(module: str) -> list[str]:
    return [PYTHON, "-I", "-m", f"containers.{module}"]


def image_for(settings: RuntimeSettings, job: Job) -> str:
    if settings.sandbox == "bubblewrap":
        return ""
    if job.config.image:
        return _allowed(settings, job.config.image)
    return settings.browser_image if job.stage is Stage.BROWSER else settings.stage_image


def services_for(settings: RuntimeSettings, job: Job) -> dict[str, Service]:
    """Those that the runtime starts. The stage starts the others."""
    if job.stage in WITHOUT_SETUP:
        return {}
    services = {name: service for name, service in job.config.services.items() if service.image}
    for name, service in services.items():
        if settings.sandbox == "bubblewrap":
            reason = f"The service {name} is an image, which needs Docker or Kubernetes. Use `run` instead."
            raise SandboxError(reason, Cause.SETUP)
        _allowed(settings, str(service.image))
    return services


def _allowed(settings: RuntimeSettings, image: str) -> str:
    # Part by part, so that `postgres:*` does not allow the registry in `postgres:5000/other`.
    parts = image.split("/")
    for entry in settings.allowed_images.replace(",", " ").split():
        patterns = entry.split("/")
        if len(patterns) == len(parts) and all(map(fnmatchcase, parts, patterns, strict=True)):
            return image
    raise SandboxError(f"The image {image} is not listed in HYDRA_ALLOWED_IMAGES.", Cause.SETUP)
