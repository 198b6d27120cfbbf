"""JUnit XML. A finding is a test that failed or raised an error."""

import re
from xml.etree.ElementTree import Element

from gates.reports.base import Report, ReportError, list_red_tests, parse_xml, whole_number
from gates.results import Finding

# How pytest and PHPUnit end a traceback.
_LOCATION = re.compile(r"(\S+\.\w+):(\d+)(?:: \w+)?")


def read(data: bytes) -> Report:
    root = parse_xml(data, "testsuites", "testsuite")
    findings = []
    ran = unloaded = 0
    for case in root.iter("testcase"):
        problems = [] if _is_todo(case) else _problems(case)
        if problems:
            findings.append(_finding(case, problems[0]))
            unloaded += problems[0].get("message") == "collection failure" or _is_file(case)
        if problems or not _skipped(case):
            ran += 1
    if not findings and any(_admits_trouble(suite) for suite in (root, *root.iter("testsuite"))):
        raise ReportError("counts failures or errors, but names no test that had one")
    return list_red_tests(findings, ran, unloaded=unloaded)


def _is_file(case: Element) -> bool:
    """Vitest and Node report a file that they cannot load as a test of that name."""
    return bool(re.search(r"\.[cm]?[jt]sx?\Z", case.get("name", "")))


def _problems(element: Element) -> list[Element]:
    return [child for child in element if child.tag in ("failure", "error")]


def _is_todo(case: Element) -> bool:
    """Node reports the failure of such a test, and still passes."""
    return case.find("skipped[@type='todo']") is not None


def _skipped(case: Element) -> bool:
    return case.find("skipped") is not None or case.get("status") in ("notrun", "disabled", "skipped")


def _admits_trouble(suite: Element) -> bool:
    failures = whole_number(suite.get("failures"))
    excused = (_is_todo(case) and bool(_problems(case)) for case in suite.iter("testcase"))
    return bool(
        _problems(suite) or (failures and failures > sum(excused)) or whole_number(suite.get("errors"))
    )


def _finding(case: Element, problem: Element) -> Finding:
    headline, detail = problem.get("message", "").strip(), (problem.text or "").strip()
    path, line = case.get("file", ""), case.get("line")
    if not path and (location := _LOCATION.fullmatch(detail.rpartition("\n")[2][:500])):
        path, line = location.groups()
    message = detail if detail.startswith(headline) else f"{headline}\n{detail}".strip()
    return Finding(
        path=path,
        line=whole_number(line),
        rule=".".join(filter(None, (case.get("classname"), case.get("name")))),
        message=message or f"The test ended with <{problem.tag}> and no message.",
    )
