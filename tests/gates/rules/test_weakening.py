import pytest

PY = "def test_a():\n    assert f(1)\n    assert f(2)\n"
JS = "describe('x', () => {\n  it('a', () => { expect(f()).toBe(1) })\n})\n"
PHP = "<?php class ATest { public function testA() { $this->assertTrue(f()); } }"
WEAKER = [
    ("tests/test_a.py", PY, None, "`test_a` was deleted"),
    ("tests/test_a.py", PY, PY.replace("test_a", "off_a"), "`test_a` was deleted"),
    ("tests/test_a.py", PY, PY.replace("    assert f(2)", "    # assert f(2)"), "from 2 to 1 assertions"),
    ("tests/test_a.py", PY, f"@pytest.mark.skip\n{PY}", "newly skipped"),
    ("tests/test_a.py", PY, f"@skipIf(True)\n{PY}", "newly skipped"),
    ("a.test.js", JS, JS.replace("it(", "it.skip("), "newly skipped"),
    ("a.test.js", JS, JS.replace("describe(", "describe.only("), "newly skipped"),
    ("a.test.js", JS, JS.replace("  it", "  // it"), "`a` was deleted"),
    ("tests/ATest.php", PHP, PHP.replace("public", "private"), "`testA` was deleted"),
    ("tests/ATest.php", PHP, PHP.replace("{ $", "{ $this->markTestSkipped(); $"), "newly skipped"),
    ("a_test.go", "package a\nfunc TestA(t *T) { f() }\n", "package a\n", "`TestA` was deleted"),
    ("a.rs", "#[test]\nfn a() { f() }\n", "fn a() { f() }\n", "`a` was deleted"),
    ("a.rs", "#[test]\nfn a() { f() }\n", "#[test]\n#[ignore]\nfn a() { f() }\n", "#[ignore]"),
    ("tests/a.feature", "Feature: a", None, "file was deleted"),
    ("a.py", "a = 1\n", "a = 1  # noqa: E1\n", "noqa: E1"),
    ("a.py", "a = 1  # type: ignore[x]\n", "a = 1  # type: ignore\n", "type: ignore"),
    ("A.vue", "<template/>", "<!-- eslint-disable -->\n<template/>", "`eslint-disable`"),
    ("A.vue", "<style>a{}</style>", "<style>/* stylelint-disable */a{}</style>", "`stylelint-disable`"),
    ("a.php", "<?php f();", "<?php /** @psalm-suppress all */ f();", "@psalm-suppress all"),
    ("a.py", "a = 1\n", "a = 1  # hydra-waive stub-scan: for now\n", "waiver of stub-scan: for now"),
    ("a.py", "a = 1\n", "# @spec exclude only plumbing\na = 1\n", "@spec exclude"),
    ("phpstan.neon", "level: 8\n", "level: 5\n", "level: 5"),
    ("phpstan.neon", "level: 8\n", None, "lost a setting"),
    ("psalm.xml", '<psalm errorLevel="2"/>', '<psalm errorLevel="4"/>', "errorLevel"),
    ("phpstan-baseline.neon", "count: 1\n", "count: 2\n", "left unchecked"),
    (".eslintignore", "a\n", "a\n**/*\n", "left unchecked"),
    ("tsconfig.json", '{\n"strict": true\n}', '{\n"strict": false\n}', "strict"),
    ("pyproject.toml", "[tool.ruff]\nselect=['E','F']", "[tool.ruff]\nselect=['E']", "tool.ruff.select = F"),
    ("setup.cfg", "[flake8]\n", "[flake8]\nignore = E\n", "flake8.ignore"),
    ("package.json", '{"scripts": {"test": "jest"}}', '{"scripts": {"test": "true"}}', "scripts.test = true"),
    (".hydra.yml", "", "disabled: [secrets]\n", "disable"),
]
HARMLESS = [
    ("tests/test_a.py", PY, PY.replace("test_a", "test_b")),
    ("tests/test_a.py", PY, f"\ufeff# pytest.skip\n{PY}    assert 'pytest.skip'\n".replace("\n", "\r\n")),
    ("a.test.js", JS, JS.replace("'a'", '"better name"')),
    ("a.py", "a = 1  # noqa\n", "\n\nb = 2  # noqa\nc = '# noqa'\n"),
    ("phpstan.neon", "level: 5\n", "# Stricter.\nlevel: 8\n"),
    ("phpstan-baseline.neon", "a\ncount: 3\nb\n", "a\ncount: 2\n"),
    ("tsconfig.json", '{\n"a": 1\n}', '{\n"a": 1,\n"strict": true\n}'),
    ("pyproject.toml", "[project]\nversion='1'", "[project]\nversion='2'"),
    ("package.json", '{"scripts": {}}', '{"scripts": {"test": "jest"}, "devDependencies": {"eslint": "9"}}'),
]


@pytest.mark.parametrize(("path", "before", "after", "words"), WEAKER)
def test_a_weakened_check_is_shown_and_fails_nothing(repo, path, before, after, words):
    result = repo.start({path: before}).write({path: after}).result("weakened-checks")
    (finding,) = result.findings
    assert (result.status, finding.weakens, finding.path) == ("pass", True, path)
    assert words in finding.message


@pytest.mark.parametrize(("path", "before", "after"), HARMLESS)
def test_a_harmless_edit_is_not(repo, path, before, after):
    assert not repo.start({path: before}).write({path: after}).new("weakened-checks")


def test_a_test_may_move_but_not_out_of_the_runners_sight(repo):
    repo.start({"tests/test_a.py": f"{PY}x = 1  # noqa\n"})
    repo.write({"tests/test_a.py": None, "tests/unit/test_b.py": f"{PY}x = 1  # noqa\n"})
    assert not repo.new("weakened-checks")
    repo.write({"tests/unit/test_b.py": None, "tests/a.py": PY})
    assert repo.places("weakened-checks") == [("tests/a.py", 0)]


def test_a_manifest_that_is_nested_too_deeply_has_lost_its_settings(repo):
    start = '{"scripts": {"test": "jest"}'
    after = f'{start}, "deep": {"[" * 2000}{"]" * 2000}}}'
    result = (
        repo.start({"package.json": start + "}"}).write({"package.json": after}).result("weakened-checks")
    )
    assert (result.status, [finding.weakens for finding in result.findings]) == ("pass", [True])


def test_without_a_base_it_is_skipped(repo):
    assert repo.result("weakened-checks").status == "skipped"
