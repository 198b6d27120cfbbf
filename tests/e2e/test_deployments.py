"""Hydra itself in containers, from compose.yaml and from k8s/, seen only through the forge."""

import json
import os
import secrets
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

import httpx
import pytest
import yaml

from orchestrator.demo.scripted_model import ScriptedModel
from tests.rig import calculator
from tests.rig.cast import Cast
from tests.rig.hydra import MODEL_KEY, SECRET
from tests.rig.runtimes import CHECKOUT, LAB, OWN_CLUSTER, expose, free_ports, images, kubectl, only, run
from tests.rig.s3 import s3_server
from tests.rig.sandboxes import eventually

PATIENCE = 600


@pytest.fixture
def model():
    with ScriptedModel(Cast(calculator.scripts())) as model:
        yield model


def variables(gitea, repo, model, **more):
    """No sweep comes in time, so the webhook has to work."""
    own = {"repos": repo.name, "model_url": model.url, "model_key": MODEL_KEY, "webhook_secret": SECRET}
    own |= {"sweep_seconds": 3600} | more
    return gitea.settings() | {f"HYDRA_{name.upper()}": str(value) for name, value in own.items()}


def healthy(url):
    try:
        return httpx.get(f"{url}/healthz", trust_env=False).is_success
    except httpx.TransportError:
        return False


def assert_a_label_yields_a_draft(repo, url):
    eventually(lambda: healthy(url), pause=0.5)
    repo.add_webhook(f"{url}/webhooks/forgejo", SECRET)
    number = repo.open_issue("Subtract", f"Please build `openspec/changes/{calculator.CHANGE}`.")
    repo.label(number, "ready-to-build")
    eventually(lambda: repo.labels(number) & {"done", "needs-input"}, PATIENCE, pause=1)
    assert "done" in repo.labels(number), [comment.body for comment in repo.comments(number)]
    (pull,) = repo.pulls("all")
    assert (pull.draft, f"Closes #{number}" in pull.body) == (True, True)
    assert "def subtract" in (repo.clone(pull.branch) / "calc.py").read_text()
    eventually(lambda: [review.commit for review in repo.reviews(pull.number)] == [pull.head] * 2, pause=1)


@only("docker")
def test_from_the_compose_file(runtime, gitea, model, tmp_path):
    repo, (port,) = gitea.create_repo(calculator.files()), free_ports(1)
    socket = os.environ["DOCKER_HOST"].removeprefix("unix://")
    built = images()
    given = variables(
        gitea, repo, model, port=port, stage_image=built["stage"], browser_image=built["browser"]
    )
    given |= {"DOCKER_SOCKET": socket, "DOCKER_GID": os.stat(socket).st_gid}  # noqa: PTH116
    (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in given.items()))
    shutil.copy(CHECKOUT / "compose.yaml", tmp_path)
    # The forge and the model are on this machine's loopback.
    (tmp_path / "compose.override.yaml").write_text(f"""
services:
  hydra:
    image: {built["orchestrator"]}
    network_mode: host
    ports: !reset []
    environment: {{HYDRA_HOST: 127.0.0.1}}
  stage-image: {{image: "{built["stage"]}"}}
  browser-image: {{image: "{built["browser"]}"}}
""")
    program, project = (
        run(LAB / "program", "docker-compose", "docker-compose"),
        f"test-{secrets.token_hex(4)}",
    )

    def compose(*arguments):
        return run(program, "--project-name", project, *arguments, cwd=tmp_path)

    try:
        compose("up", "--detach", "--no-build", "--pull=never", "--wait")
        assert_a_label_yields_a_draft(repo, f"http://127.0.0.1:{port}")
        assert "Done." in compose("exec", "-T", "hydra", "hydra", "status", f"{repo.name}#1")
        assert "Traceback" not in compose("logs")
    finally:
        print(compose("logs"))
        compose("down", "--volumes")


class Deployment:
    """k8s/ in namespaces of its own, with the lab's stand-ins for DNS and a storage provisioner."""

    def __init__(self, folder):
        self.folder = folder
        self.system, self.stages = (f"test-{secrets.token_hex(4)}-{kind}" for kind in ("system", "stages"))

    def kubectl(self, *arguments, stdin=None):
        return kubectl("-n", self.system, *arguments, stdin=stdin)

    def apply(self, *manifests):
        kubectl("apply", "-f-", stdin=yaml.safe_dump_all(manifests))

    def set_secret(self, values):
        metadata = {"name": "hydra", "namespace": self.system}
        self.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": values})

    def install(self, secret):
        text = kubectl("kustomize", CHECKOUT / "k8s")
        names = {
            f"registry.invalid/hydra-{target}:0.1.0": images()[target] for target in ("stage", "browser")
        }
        names |= {"registry.invalid/hydra:0.1.0": images()["orchestrator"]}
        for old, new in (names | {"hydra-system": self.system, "hydra-stages": self.stages}).items():
            text = text.replace(old, new)
        manifests = list(yaml.safe_load_all(text))
        workloads = [each for each in manifests if each["kind"] in ("Deployment", "StatefulSet")]
        self.apply(*(each for each in manifests if each not in workloads))
        self.set_secret(secret)
        self._stand_in(workloads)
        self.apply(*workloads)

    def _stand_in(self, workloads):
        services = json.loads(self.kubectl("get", "services", "-o", "json"))["items"]
        hosts = [
            {"ip": each["spec"]["clusterIP"], "hostnames": [each["metadata"]["name"]]} for each in services
        ]
        for workload in workloads:
            workload["spec"]["template"]["spec"]["hostAliases"] = hosts
        self.folder.mkdir()
        self.folder.chmod(0o777)
        volume = {
            "capacity": {"storage": "5Gi"},
            "accessModes": ["ReadWriteOnce"],
            "hostPath": {"path": str(self.folder)},
            "claimRef": {"namespace": self.system, "name": "data-redis-0"},
        }
        self.apply(
            {
                "apiVersion": "v1",
                "kind": "PersistentVolume",
                "metadata": {"name": self.system},
                "spec": volume,
            }
        )

    def pods(self, part):
        selector = f"app.kubernetes.io/component={part}"
        listed = json.loads(self.kubectl("get", "pods", "-l", selector, "-o", "json"))["items"]
        return [pod for pod in listed if "deletionTimestamp" not in pod["metadata"]]

    def logs(self):
        return self.kubectl(
            "logs", "-l", "app.kubernetes.io/name=hydra", "--prefix", "--tail=200", "--ignore-errors"
        )

    @contextmanager
    def forwarded(self):
        (port,) = free_ports(1)
        command = [os.environ.get("LAB_KUBECTL", "kubectl"), "-n", self.system, "--cache-dir", self.folder]
        with subprocess.Popen([*command, "port-forward", "service/web", f"{port}:8765"]) as forwarder:
            try:
                yield f"http://127.0.0.1:{port}"
            finally:
                forwarder.terminate()

    def remove(self):
        things = (f"namespace/{self.system}", f"namespace/{self.stages}", f"persistentvolume/{self.system}")
        kubectl("delete", "--wait=false", "--ignore-not-found", *things)


@only("kubernetes")
@pytest.mark.skipif(OWN_CLUSTER, reason="only the lab's pods reach the forge, the model and S3 on loopback")
def test_from_k8s_with_two_workers(runtime, gitea, model, tmp_path):
    repo, deployment = gitea.create_repo(calculator.files()), Deployment(tmp_path / "redis")
    with ExitStack() as stack:
        s3 = stack.enter_context(s3_server(tmp_path))
        given = variables(gitea, repo, model, **s3, pull_images=False, kubernetes_request_share=0.02)
        expose(*(httpx.URL(url).port for url in (gitea.url, model.url, s3["s3_url"])))
        secret = {
            name: value.replace("127.0.0.1", runtime.settings["gateway_host"])
            for name, value in given.items()
        }
        secret["REDIS_PASSWORD"] = secrets.token_hex(16)
        stack.callback(deployment.remove)
        stack.callback(lambda: print(deployment.kubectl("get", "pods"), deployment.logs(), sep="\n"))
        deployment.install(secret)

        # The lab enforces no NetworkPolicy.
        refusal = "could reach more than the gateway"
        eventually(lambda: refusal in json.dumps(deployment.pods("worker")), PATIENCE, pause=2)
        deployment.set_secret(secret | {"HYDRA_KUBERNETES_ACCEPT_OPEN_NETWORK": "true"})
        deployment.kubectl("delete", "pods", "-l", "app.kubernetes.io/component=worker")
        deployment.kubectl("wait", "--for=condition=Ready", "pods", "--all", f"--timeout={PATIENCE}s")

        assert_a_label_yields_a_draft(repo, stack.enter_context(deployment.forwarded()))
        one, other = (pod["metadata"]["name"] for pod in deployment.pods("worker"))
        for worker in (one, other):
            assert ".git" in deployment.kubectl("exec", worker, "--", "ls", "/var/lib/hydra/home/mirrors")
        eventually(lambda: not kubectl("get", "jobs,pods", "-n", deployment.stages, "-o", "name"), pause=1)
        assert "Traceback" not in deployment.logs()

        account = f"--as=system:serviceaccount:{deployment.system}:worker"
        for namespace in (deployment.system, deployment.stages):
            with pytest.raises(AssertionError, match="Forbidden"):
                kubectl("get", "secrets", "-n", namespace, account)

        deployment.kubectl("delete", "pod", "redis-0")
        deployment.kubectl("rollout", "status", "statefulset/redis", f"--timeout={PATIENCE}s")
        # The Service leads to the new pod a little after that is ready.
        knock = ("sh", "-c", "redis-cli -h redis ping 2>&1 || true")
        eventually(lambda: "NOAUTH" in deployment.kubectl("exec", one, "--", *knock), pause=1)
        assert "Done." in deployment.kubectl("exec", one, "--", "hydra", "status", f"{repo.name}#1")
