"""The contract's third part, for the runtimes that have images."""

import dataclasses
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from containers.protocol import Cause
from gates.environment import Service
from gates.results import Status
from tests.rig.runtimes import expose, only
from tests.rig.sandboxes import long_sleep, processes

pytestmark = only("docker", "kubernetes")


def test_the_stage_image_has_python_node_and_php(bench):
    script = """python -c 'print(1)'; node -p 1+1; php -r 'echo 3, "\\n";'; which npm composer cc | wc -l"""
    assert bench.output(script).split() == ["1", "2", "3", "3"]
    assert bench.output("python -V | cut -d. -f1,2; node -v | cut -d. -f1").splitlines() == [
        "Python 3.15",
        "v26",
    ]


def test_the_browser_image_shows_a_page(bench):
    page = "data:text/html,<script>document.write(6*7)</script>"
    gate = f"chromium-headless-shell --no-sandbox --dump-dom '{page}' | grep '<body>42'"
    result = bench.run(bench.job(gate, config={"image": bench.settings.browser_image}))
    assert result.status is Status.PASS, result


def test_a_repository_gets_its_own_toolchain(bench):
    image = bench.runtime.image(
        f"FROM {bench.settings.stage_image}\nUSER root\nRUN ln -s /bin/true /usr/local/bin/own-compiler\n"
        'ENTRYPOINT ["false"]\nCMD ["argument"]\n'
    )
    assert (
        bench.run(bench.job("own-compiler && test $(id -u) != 0", config={"image": image})).status == "pass"
    )


def test_an_image_without_the_runner_is_named(bench):
    image = bench.runtime.image(
        f"FROM {bench.settings.stage_image}\nUSER root\nRUN rm /opt/hydra/bin/python\n"
    )
    ended = bench.failure(bench.prepare(bench.job("true", config={"image": image})).launch)
    assert ended.detail.startswith(f"The image {image} lacks Hydra's runner.")


def test_a_missing_image_is_named(bench):
    bench.configure(pull_images=False)
    launch = dataclasses.replace(bench.prepare(bench.job("true")).launch, image="registry.invalid/absent:1")
    assert bench.failure(launch).detail.startswith("The image registry.invalid/absent:1 is missing. Build or")


def test_an_image_that_its_registry_lacks_is_named(bench):
    requests = []

    class Empty(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(200 if self.path == "/v2/" else 404)

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Empty) as registry:
        threading.Thread(target=registry.serve_forever, args=(0.02,), daemon=True).start()
        if bench.runtime.name == "kubernetes":
            expose(registry.server_port)
        image = f"127.0.0.1:{registry.server_port}/absent:1"
        bench.configure(pull_images=True, start_seconds=30)
        ended = bench.failure(dataclasses.replace(bench.prepare(bench.job("true")).launch, image=image))
        registry.shutdown()
    assert ended.detail.startswith(f"The image {image} is missing.")
    assert "/v2/absent/manifests/1" in requests


def test_cpu_is_limited(bench):
    read = "cat /sys/fs/cgroup/cpu.max /sys/fs/cgroup/cpu*/cpu.cfs_quota_us 2>/dev/null"
    assert bench.output(read, cpus=0.5).split()[0] == "50000"


def test_the_kernel_ends_a_sandbox_whose_runner_outgrows_its_memory(bench, monkeypatch):
    monkeypatch.setattr(type(bench.prepare(bench.job()).launch.limits), "ceiling_bytes", 48 << 20)
    attempt = bench.start(bench.job("head -c 200M /dev/zero > fill"))
    assert bench.ended(attempt).cause is Cause.MEMORY


def test_a_service_shares_the_loopback_and_nothing_else(bench):
    sleep = long_sleep()
    facts = 'id -u; echo "$WORD"; grep CapBnd /proc/self/status | cut -f2; touch /etc/x || echo read-only'
    script = (
        f"cd /data; {{ {facts}; ls /workspace /run/hydra; }} > facts; {sleep} & python3 -m http.server 8123"
    )
    service = Service(
        image=bench.settings.stage_image,
        args=("sh", "-c", script),
        env={"WORD": '$(WORD) $$ "x"'},
        user=999,
        writable=("/data",),
        port=8123,
    )
    gate = "curl -s --retry 30 --retry-connrefused 127.0.0.1:8123/facts; ls /data; pgrep sleep; exit 1"
    attempt = bench.start(bench.job(setup=[f"({gate}) 2>/dev/null"], config={"services": {"web": service}}))
    assert bench.result(attempt).evidence.splitlines() == ["999", '$(WORD) $$ "x"', "0" * 16, "read-only"]
    assert bench.sandbox.names() == [attempt.name]
    bench.sandbox.remove(attempt.name)
    assert (processes(sleep), bench.sandbox.names()) == ([], [])


def test_a_service_that_exits_ends_the_stage_with_its_log(bench):
    service = Service(image=bench.settings.stage_image, args=("sh", "-c", "echo no key; exit 3"), port=8123)
    ended = bench.ended(bench.start(bench.job(long_sleep(), config={"services": {"db": service}})))
    assert (ended.cause, ended.detail) == (Cause.SETUP, "The service db exited with status 3: no key")
