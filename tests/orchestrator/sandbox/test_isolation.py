"""Every runtime's contract, part one: what a stage's own commands can see and do."""

import secrets
import shlex
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from containers.protocol import GATEWAY_SOCKET, SOURCE_OBJECTS, Cause
from gates.results import Status
from tests.rig.runtimes import only
from tests.rig.sandboxes import long_sleep, processes

CHECKOUT = Path(__file__).parents[3]


def python(code):
    return f"python -c {shlex.quote(code)}"


def test_commands_are_unprivileged(bench):
    fields = "CapPrm|CapEff|CapBnd|NoNewPrivs"
    lines = bench.output(f"id -un; grep -E '^({fields})' /proc/self/status | cut -f2").splitlines()
    assert lines == ["hydra", *["0" * 16] * 3, "1"]


def test_commands_cannot_make_a_namespace_to_be_root_in(bench):
    assert "unshare failed" in bench.output("unshare --user --map-root-user true")


def test_no_secret_is_found(bench, monkeypatch):
    monkeypatch.setenv("HYDRA_MODEL_KEY", f"key-{secrets.token_hex(16)}")
    search = """
        echo "key-$(printf %032d 0)" > /tmp/planted
        { env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
          find /tmp /workspace /etc/ -type f -exec cat {} +; } \\
            2>/dev/null | grep -aoE '(ticket|runner|key)-[0-9a-f]{32}'
    """
    assert bench.output(search) == f"key-{'0' * 32}"


def test_the_runner_and_the_stage_are_closed_to_commands(bench):
    script = "for p in 1 $PPID; do for f in environ mem fd/1; do head -c1 /proc/$p/$f; done; done"
    assert bench.output(script).count("Permission denied") == 6


def test_commands_inherit_no_channel(bench):
    assert bench.output("ls /proc/self/fd").split() == ["0", "1", "2", "3"]  # 3 is the listing itself


def test_the_host_is_out_of_sight(bench):
    hidden = [bench.home, CHECKOUT / "pyproject.toml", "/home/*", "/run/*.sock"]
    if bench.runtime.name == "bubblewrap":  # an image has its own
        hidden += ["/etc/shadow", "/etc/ssl/private", "/sys"]
    assert bench.output(f"ls -d /usr {' '.join(map(str, hidden))} 2>/dev/null") == "/usr"


def test_a_server_on_the_hosts_loopback_is_out_of_reach(bench):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        output = bench.output(python(f"import socket; socket.create_connection(('127.0.0.1', {port}))"))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "ConnectionRefusedError" in output


@only("bubblewrap", "docker")
def test_the_only_interface_is_loopback(bench):
    assert bench.output("tail -n +3 /proc/net/dev | cut -d: -f1") == "lo"


def test_only_scratch_folders_can_be_written(bench):
    for path in (bench.source.objects, *bench.source.objects.rglob("*")):
        path.chmod(0o777)  # so that only the mount stands in the way
    before = {path: path.read_bytes() for path in bench.source.objects.rglob("*") if path.is_file()}
    script = f"""
        for file in $(find {SOURCE_OBJECTS} -type f); do echo spoilt >> $file; done 2>/dev/null
        for folder in $(cut -d' ' -f2 /proc/mounts) /etc /run/hydra; do
            touch $folder/probe 2>/dev/null && echo $folder
        done | sort
    """
    # A container has message queues of its own, and a pod a copy of the objects.
    own = {"docker": {"/dev/mqueue"}, "kubernetes": {"/dev/mqueue", SOURCE_OBJECTS}}.get(
        bench.runtime.name, set()
    )
    assert set(bench.output(script).split()) == {"/dev/shm", "/tmp", "/workspace", *own}
    assert {path: path.read_bytes() for path in bench.source.objects.rglob("*") if path.is_file()} == before


def test_commands_cannot_post_a_result(bench):
    family, address = "AF_UNIX", GATEWAY_SOCKET
    if bench.runtime.name == "kubernetes":
        family, address = "AF_INET", (bench.settings.gateway_host, bench.settings.gateway_port)
    forge = python(f"""
import os, re, socket
seen = str(os.environ) + os.popen("find ~ -type f -exec cat {{}} +").read()
for token in {{"", *re.findall(r"[a-z]+-[0-9a-f]{{32}}", seen)}}:
    gateway = socket.socket(socket.{family})
    gateway.connect({address!r})
    head = f"POST /result HTTP/1.0\\r\\nAuthorization: Bearer {{token}}\\r\\nContent-Length: 17\\r\\n\\r\\n"
    gateway.sendall(head.encode() + b'{{"status":"pass"}}')
    print(gateway.makefile().readline().split()[1])
""")
    assert bench.output(forge).split() == ["403", "403"]  # no token, and the one for packages


def test_the_process_limit_holds_for_each_sandbox_apart(bench):
    sleep = long_sleep()
    fill = python(f"""
import subprocess, time
started = []
try:
    while len(started) < 100:
        started.append(subprocess.Popen({sleep.split()!r}))
except BlockingIOError:
    print(len(started), flush=True)
""")
    neighbour = long_sleep()
    bench.start(bench.job(f"for n in $(seq 50); do {neighbour} & done; wait"))
    bench.eventually_running(neighbour, 50)
    assert 25 <= int(bench.output(fill, processes=40)) < 40
    assert not processes(sleep)


HOARDS = {
    "heap": "held = b'x' * (80 << 20)",
    "memfd": "os.posix_fallocate(__import__('ctypes').CDLL(None).memfd_create(b'held', 0), 0, 80 << 20)",
    "system v": """
libc = ctypes.CDLL(None)
libc.shmat.restype = ctypes.c_void_p
for _ in range(10):
    address = ctypes.c_void_p(libc.shmat(libc.shmget(0, 8 << 20, 0o600), None, 0))
    ctypes.memset(address, 1, 8 << 20)
    libc.shmdt(address)""",
}


@pytest.mark.parametrize("kind", HOARDS)
def test_memory_is_counted_over_all_processes(bench, kind):
    hog = python(f"import ctypes, os, time\n{HOARDS[kind]}\ntime.sleep(600)")
    attempt = bench.start(bench.job(f"for n in 1 2 3 4; do {hog} & done; wait"), memory_bytes=200 << 20)
    assert bench.result(attempt).cause is Cause.MEMORY
    assert bench.ended(attempt).cause is Cause.MEMORY


def test_reserved_and_shared_memory_are_not_counted_as_use(bench):
    program = python("""
import mmap, os, time
reserved, shared = mmap.mmap(-1, 8 << 30, flags=mmap.MAP_PRIVATE, prot=0), b"x" * (80 << 20)
os.fork(), os.fork()
time.sleep(0.5)
""")
    assert bench.run(bench.job(program), memory_bytes=200 << 20).status is Status.PASS


def test_the_disk_limit_holds(bench):
    script = """
        for d in /workspace /tmp /dev/shm; do head -c 100M /dev/zero > $d/fill; done 2>&1 | grep -c space
        cat /workspace/fill /tmp/fill /dev/shm/fill | wc -c
    """
    refusals, written = map(int, bench.output(script, disk_bytes=32 << 20).split())
    assert refusals == 3
    assert 30 << 20 < written <= 32 << 20


def test_endless_output_is_stopped(bench):
    result = bench.run(bench.job(setup=["yes"], output_bytes=100_000))
    assert (result.status, result.cause) == (Status.ERROR, Cause.SETUP)
    assert "more than 100,000 bytes" in result.summary


def test_the_live_log_is_capped(bench):
    attempt = bench.start(bench.job(setup=[f"true {'x' * 900}"] * 50, output_bytes=5000))
    assert bench.result(attempt).cause is Cause.OUTPUT
    assert 4000 < len("".join(attempt.log)) <= 5000


def test_a_repositorys_packages_do_not_shadow_ours(bench):
    trap = "raise SystemExit('The repository was imported.')\n"
    names = [
        "gates/__init__.py",
        "agents/__init__.py",
        "containers/__init__.py",
        "msgspec.py",
        "sitecustomize.py",
    ]
    bench.source.commit(dict.fromkeys(names, trap))
    assert bench.run(bench.job("test -f gates/__init__.py", setup=["true"])).status is Status.PASS


def test_a_submodule_that_wants_a_password_is_not_fetched(bench):
    requests = []

    class Unauthorized(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(401)

    with HTTPServer(("127.0.0.1", 0), Unauthorized) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        bench.source.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},library")
        url = f"http://127.0.0.1:{server.server_port}/library.git"
        bench.source.commit({".gitmodules": f'[submodule "library"]\npath = library\nurl = {url}\n'})
        result = bench.run(bench.job("test -d library"))
        server.shutdown()
    assert (result.status, requests) == (Status.PASS, [])


def test_git_asks_for_no_password(bench):
    clone = python("""
import http.server, os, threading
class Unauthorized(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(401)
server = http.server.HTTPServer(("127.0.0.1", 0), Unauthorized)
threading.Thread(target=server.serve_forever, daemon=True).start()
os.system(f"git clone http://127.0.0.1:{server.server_port}/library.git")
""")
    assert "terminal prompts disabled" in bench.output(clone)


def test_a_child_that_keeps_stdout_open_is_ended(bench):
    sleep = long_sleep()
    escape = python(f"import subprocess; subprocess.Popen({sleep.split()!r}, start_new_session=True)")
    assert bench.run(bench.job(escape)).status is Status.PASS
    assert not processes(sleep)
