"""What a stage's languages can do with no network."""

import subprocess

import pytest

from gates.results import Status
from tests.rig.runtimes import LAB, only

ADDON = """
echo '{"name": "answer"}' >package.json
echo '{"targets": [{"target_name": "answer", "sources": ["answer.c"]}]}' >binding.gyp
cat >answer.c <<'END'
#include <node_api.h>
NAPI_MODULE_INIT() { napi_value answer; napi_create_int32(env, 42, &answer); return answer; }
END
npm install >log 2>&1 || tail -20 log
node -p 'require("./build/Release/answer.node")'
"""


@only("bubblewrap", "docker")
def test_python_knows_the_time_zones(bench):
    assert (
        bench.output("""python -c 'import zoneinfo; print(zoneinfo.ZoneInfo("Asia/Tokyo"))'""")
        == "Asia/Tokyo"
    )


@pytest.mark.slow
@only("bubblewrap", "docker")
def test_npm_builds_a_native_addon(bench):
    assert bench.output(ADDON) == "42"


@pytest.mark.slow
@only("bubblewrap")
def test_setup_can_put_another_python_in_the_stages_environment(bench):
    subprocess.run([LAB / "debian", "python3-venv"], check=True)
    version = subprocess.check_output(["/usr/bin/python3", "-V"], text=True).strip()
    setup = ['/usr/bin/python3 -m venv --clear "$VIRTUAL_ENV"']
    gate = f"python -V | grep -Fx '{version}' && pip -V | grep -F $VIRTUAL_ENV"
    assert bench.run(bench.job(gate, setup=setup)).status is Status.PASS
