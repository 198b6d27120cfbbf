"""Sandboxes as Jobs. They share no disk with Hydra, so their source goes through the blob store."""

import socket
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from containers.source import PARTS
from orchestrator.git.command import GitError, git
from orchestrator.sandbox import endings, pod_status
from orchestrator.sandbox.base import CHECK_LIMITS, Ended, Launch, SandboxError, check_name, digest, refuse
from orchestrator.sandbox.cluster import Cluster, NoAnswer
from orchestrator.sandbox.pod import Manifest, job_manifest
from orchestrator.settings import Settings
from orchestrator.store.blobs import Blobs, source_name

OWNER, SANDBOX = "hydra/owner", "hydra/sandbox"
CREATE_TRIES = 5
PATIENCE_SECONDS = 60


class Kubernetes:
    def __init__(self, settings: Settings, blobs: Blobs) -> None:
        self._settings = settings
        self._blobs = blobs
        self._cluster = Cluster(settings.kubernetes_namespace)
        # Tells this Hydra's Jobs from those of another in the same namespace, such as a `hydra run`.
        self._owner = digest(f"{settings.gateway_host} {settings.redis.rpartition('@')[2]}")

    def check(self) -> None:
        settings, name = self._settings, f"check-{uuid.uuid4().hex}"
        launch = Launch(name=name, ticket="", objects=Path(), limits=CHECK_LIMITS, image=settings.stage_image)
        try:
            # With no owner, so that nobody takes it for a stage's orphan.
            self._create(launch, "self_check", owner="")
            ended = _wait(lambda: self.inspect(name), settings.start_seconds + CHECK_LIMITS.seconds)
        finally:
            self._cluster.delete_job(self._job(name))
        if ended != endings.FINISHED:
            refuse(ended or endings.DEADLINE)
        self._check_canary()

    def launch(self, launch: Launch) -> None:
        if self._cluster.job(self._job(launch.name)) is None:
            self._store_source(launch)
            self._create(launch, "runner", self._owner)

    def inspect(self, name: str) -> Ended | None:
        if (job := self._cluster.job(self._job(name))) is None:
            return endings.GONE
        age = time.time() - datetime.fromisoformat(job["metadata"]["creationTimestamp"]).timestamp()
        pods = self._cluster.pods(self._job(name))
        return pod_status.ending(job, pods, overdue=age > self._settings.start_seconds)

    def remove(self, name: str) -> None:
        job = self._job(name)
        self._cluster.delete_job(job)
        for part in PARTS:
            self._blobs.delete(source_name(name, part))
        if not _wait(lambda: self._cluster.job(job) is None, PATIENCE_SECONDS):
            raise SandboxError(f"The pods of the Job {job} have not ended yet.")

    def names(self) -> list[str]:
        jobs = self._cluster.jobs(f"{OWNER}={self._owner}")
        return sorted(job["metadata"]["annotations"][SANDBOX] for job in jobs)

    def manifest(self, launch: Launch, module: str, owner: str) -> Manifest:
        labels = {"app.kubernetes.io/name": "hydra", "app.kubernetes.io/component": "stage", OWNER: owner}
        metadata = {"name": self._job(launch.name), "labels": labels, "annotations": {SANDBOX: launch.name}}
        gateway = f"{self._gateway_address()}:{self._settings.gateway_port}"
        return job_manifest(self._settings, launch, metadata, gateway, module)

    def _create(self, launch: Launch, module: str, owner: str) -> None:
        manifest = self.manifest(launch, module, owner)
        for pause in range(1, CREATE_TRIES):
            # If only the answer was lost, the next try finds the name taken.
            with suppress(NoAnswer):
                return self._cluster.create_job(manifest)
            time.sleep(pause / 2)
        return self._cluster.create_job(manifest)

    def _store_source(self, launch: Launch) -> None:
        repository = launch.objects.parent
        try:
            # git renames the pack into place, so the folder must be on the mirror's own disk.
            with tempfile.TemporaryDirectory(dir=repository) as folder:
                commits = "".join(f"{commit}\n" for commit in launch.commits).encode()
                options = ("--revs", "--quiet", "--delta-base-offset", f"{folder}/source")
                git(repository, "pack-objects", *options, stdin=commits)
                for part in PARTS:
                    with next(Path(folder).glob(f"*.{part}")).open("rb") as file:
                        self._blobs.put(source_name(launch.name, part), file)
        except (GitError, OSError) as problem:
            raise SandboxError(f"The source could not be stored for the sandbox: {problem}") from None

    def _check_canary(self) -> None:
        """A port that a stage cannot reach shows a NetworkPolicy at work only if others can reach it."""
        if self._settings.kubernetes_accept_open_network:
            return
        try:
            socket.create_connection((self._gateway_address(), self._settings.canary_port), 10).close()
        except OSError as problem:
            raise SandboxError(
                "Hydra cannot tell whether a NetworkPolicy confines stages, because the gateway's "
                f"HYDRA_CANARY_PORT is closed to the worker too: {problem}"
            ) from None

    def _gateway_address(self) -> str:
        """A pod can look up no names."""
        try:
            return str(socket.getaddrinfo(self._settings.gateway_host, None)[0][4][0])
        except OSError as problem:
            raise SandboxError(f"HYDRA_GATEWAY_HOST: {self._settings.gateway_host}: {problem}") from None

    def _job(self, name: str) -> str:
        return f"hydra-{check_name(name)[:38]}-{digest(self._owner + name)}"


def _wait[T](outcome: Callable[[], T], seconds: float) -> T:
    deadline = time.monotonic() + seconds
    while not (value := outcome()) and time.monotonic() < deadline:
        time.sleep(0.2)
    return value
