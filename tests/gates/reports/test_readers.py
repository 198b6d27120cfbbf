import json
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gates.config import ReportFormat
from gates.reports import READERS, read_report
from gates.reports.base import ReportError
from gates.results import Finding

ROOT = Path("/checkout")
JUNIT = '<testsuite><testcase classname="C" name="é"><failure message="no">why\na.py:7: E</failure></testcase></testsuite>'  # noqa: E501


def read(text, format):
    return read_report(text.encode(), format, ROOT)


def sarif(*results, **run):
    return json.dumps({"runs": [{"results": results, **run}]})


def test_every_format_has_a_reader():
    assert set(READERS) == set(get_args(ReportFormat))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_failed_test_is_a_finding(encoding):
    report = read_report(JUNIT.encode(encoding), "junit", ROOT)
    assert report.findings == (Finding(path="a.py", line=7, rule="C.é", message="no\nwhy\na.py:7: E"),)
    assert report.summary == "1 of 1 test failed"


def test_checkstyle_paths_are_relative_to_the_checkout():
    text = """<checkstyle xmlns="urn:x">
        <file name="/checkout/src/a.js"><error line="3" source="r" message="m" severity="info"/></file>
        <file name="src\\b.php"><error line="?" message="n"/><error severity="ignore"/></file>
    </checkstyle>"""
    assert read(text, "checkstyle").findings == (
        Finding(path="src/a.js", line=3, rule="r", message="m"),
        Finding(path="src/b.php", message="n"),
    )


@pytest.mark.parametrize("location", [{"uri": "file:///checkout/a%20b.py"}, {"index": 0}])
def test_sarif_locations(location):
    place = {"physicalLocation": {"artifactLocation": location, "region": {"startLine": 4}}}
    result = {"ruleId": "r", "message": {"text": "m"}, "locations": [place]}
    text = sarif(result, artifacts=[{"location": {"uri": "a%20b.py"}}])
    assert read("\ufeff" + text, "sarif").findings == (Finding(path="a b.py", line=4, rule="r", message="m"),)


@pytest.mark.parametrize(
    ("result", "findings"),
    [
        ({"suppressions": [{"kind": "inSource"}]}, 0),
        ({"suppressions": [{"status": "rejected"}]}, 1),
        ({"suppressions": [{"status": "underReview"}]}, 1),
        ({"kind": "pass"}, 0),
        ({"baselineState": "absent"}, 0),
        ({"level": "note"}, 1),
    ],
)
def test_which_sarif_results_count(result, findings):
    assert len(read(sarif(result), "sarif").findings) == findings


@pytest.mark.parametrize(
    ("format", "text", "cause"),
    [
        ("junit", " \n", "is empty"),
        ("junit", JUNIT[:40], "not valid XML"),
        ("junit", '<?xml version="1.0" encoding="nope"?><testsuite/>', "not valid XML"),
        ("junit", "<checkstyle/>", "is its format right"),
        ("junit", "<testsuite><testcase><skipped/></testcase></testsuite>", "no test ran"),
        ("junit", '<testsuite errors="1"><testcase/></testsuite>', "names no test"),
        ("junit", '<!DOCTYPE a [<!ENTITY b "c">]><testsuite><testcase/></testsuite>', "DOCTYPE"),
        ("checkstyle", "<checkstyle><file><exception/></file></checkstyle>", "crashed"),
        ("sarif", "{}", "not valid SARIF"),
        pytest.param("sarif", "[" * 100_000, "not valid SARIF", id="deep"),
        ("sarif", '{"runs": []}', "no run"),
        ("sarif", '{"runs": [{}]}', "did not finish"),
        ("sarif", sarif(invocations=[{"executionSuccessful": False}]), "did not finish"),
    ],
)
def test_a_report_that_proves_nothing_is_refused(format, text, cause):
    with pytest.raises(ReportError, match=cause):
        read(text, format)


@given(st.sampled_from([JUNIT, sarif({"ruleId": "r"})]), st.integers(0, 100), st.binary(max_size=5))
def test_a_damaged_report_is_read_or_refused(text, position, junk):
    data = text.encode()
    for format in READERS:
        with suppress(ReportError):
            assert read_report(data[:position] + junk + data[position + 1 :], format, ROOT).summary


@pytest.mark.parametrize(("options", "red"), [("{todo: true}", 0), ("{}", 1)])
def test_only_nodes_todo_tests_may_fail(tmp_path, options, red):
    inner = f't.it("ok", () => {{}}); t.it("later", {options}, () => {{ throw Error() }})'
    (tmp_path / "a.test.js").write_text(
        f'const t = require("node:test"); t.describe("a", () => {{ t.describe("b", () => {{ {inner} }}) }})'
    )
    done = subprocess.run(["node", "--test", "--test-reporter=junit"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, len(read_report(done.stdout, "junit", ROOT).findings)) == (red, red)
