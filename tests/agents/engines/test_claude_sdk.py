import subprocess
import sys


def test_the_engine_loads_no_mcp_package_and_leaves_the_real_ones_for_others():
    code = """
import sys, agents.engines.claude_code
assert not {"mcp", "mcp_types", "jsonschema", "pydantic"} & sys.modules.keys()
from mcp.types import Tool
print(Tool(name="look", inputSchema={}).name)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "look\n"
