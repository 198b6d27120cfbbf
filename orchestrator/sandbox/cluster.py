"""Every request that Hydra makes of the Kubernetes API. `k8s/stages.yaml` allows these and no more."""

# mypy: allow-untyped-calls

import json
import os
from collections.abc import Callable
from functools import cached_property
from typing import Any

from kubernetes import client, config
from urllib3.exceptions import HTTPError

from orchestrator.sandbox.base import SandboxError
from orchestrator.sandbox.pod import Manifest

REQUEST_SECONDS = 30


class NoAnswer(SandboxError):
    """The request may or may not have been carried out."""


class Cluster:
    def __init__(self, namespace: str) -> None:
        self._namespace = namespace

    def create_job(self, manifest: Manifest) -> None:
        """A name that exists is left as it is."""
        self._call(self._batch.create_namespaced_job, 409, body=manifest)

    def job(self, name: str) -> Manifest | None:
        return self._call(self._batch.read_namespaced_job, 404, name=name) or None

    def jobs(self, selector: str) -> list[Manifest]:
        request = self._batch.list_namespaced_job
        return list(self._call(request, label_selector=selector)["items"])

    def pods(self, job: str) -> list[Manifest]:
        request = client.CoreV1Api(self._client).list_namespaced_pod
        return list(self._call(request, label_selector=f"batch.kubernetes.io/job-name={job}")["items"])

    def delete_job(self, name: str) -> None:
        """The Job stays until its pods are gone. By default, they would outlive it."""
        request = self._batch.delete_namespaced_job
        self._call(request, 404, name=name, propagation_policy="Foreground")

    def _call(self, request: Callable[..., Any], harmless: int = 200, **arguments: Any) -> Manifest:
        try:
            answer = request(
                namespace=self._namespace,
                _preload_content=False,
                _request_timeout=REQUEST_SECONDS,
                **arguments,
            )
            return dict(json.loads(answer.data))
        except HTTPError as problem:
            raise NoAnswer(f"The Kubernetes API does not answer: {problem}") from None
        except client.ApiException as refusal:
            if refusal.status == harmless:
                return {}
            kind = SandboxError if refusal.status in range(400, 429) else NoAnswer
            raise kind(f"The Kubernetes API answered {refusal.status}: {_message(refusal)}") from None

    @property
    def _batch(self) -> Any:
        return client.BatchV1Api(self._client)

    @cached_property
    def _client(self) -> Any:
        settings = client.Configuration()
        try:
            if "KUBERNETES_SERVICE_HOST" in os.environ and "KUBECONFIG" not in os.environ:
                config.load_incluster_config(settings)
            else:
                config.load_kube_config(os.environ.get("KUBECONFIG"), client_configuration=settings)
        except config.ConfigException as problem:
            raise SandboxError(f"Hydra cannot find a cluster (KUBECONFIG): {problem}") from None
        settings.retries = False
        settings.connection_pool_maxsize = 64
        return client.ApiClient(settings)


def _message(refusal: Any) -> str:
    try:
        return str(json.loads(refusal.body)["message"])
    except TypeError, ValueError, KeyError:
        return str(refusal.reason)
