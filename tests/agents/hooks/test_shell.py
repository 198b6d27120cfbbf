import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.hooks.output import captured
from agents.hooks.shell import Command
from gates.digest import PASS_THROUGH

READING = r"""
git show HEAD:app.py | head -20
git -C sub --no-pager diff --text abc...def -- 'a b.py'
grep -rn "a\|b" --include=*.py . 2>/dev/null | sort | uniq -c
grep -n 'No books match {escape(query)}' page.py || false
cd src && ls -la; wc -l $(git ls-files)
sed -n '10,20p' app.py
find . -name '*.py' -not -path './node_modules/*'
git log --oneline 2>&1
for f in a b; do cat $f; done
hydra read app.py main
"""
WRITING = r"""
echo 2 > app.py
cat a >> b
ls &> out
echo $(rm x)
cat <(touch x)
git commit -m x
git -c core.pager=x log
git diff --output=x
git grep -Otouch x
git log 2>/dev/null --output=x
find . -delete
find . -{delete,print}
find . -exec rm {} \;
sed -i s/a/b/ x
sed -n 'w out' x
sed -n 1p x -i
sort -o x y
uniq a b
PATH=. ls
./ls
$PROGRAM x
python -c 1
ls 'unclosed
hydra gates
"""
CHECKS = """
pytest -x
python3 -B -m unittest discover
cd web && CI=1 npm run test:unit -- --run 2>&1 | tail -50
timeout 60 uv run pytest
npx --no-install mocha test/a.js
php vendor/bin/phpunit
./node_modules/.bin/tsc --noEmit
go test ./... && cargo build
node --test
"""
OTHERS = """
cat pytest.ini
pytest && git diff
pytest | grep PASSED
pytest; tail notes.txt
pytest --collect-only
npm install jest
python script.py
makeself x
"""


@pytest.mark.parametrize("command", (READING.strip() + WRITING).splitlines())
def test_only_known_readers_count_as_reading(command):
    assert Command(command).only_reads == (command in READING.splitlines())


@pytest.mark.parametrize("command", (CHECKS.strip() + OTHERS).splitlines())
def test_only_tests_and_builds_count_as_checks(command):
    assert Command(command).only_checks == (command in CHECKS.splitlines())


@given(st.text("ab $(){}'\"\\|&;<>`\n#=\ud800", max_size=30))
def test_any_text_can_be_judged(text):
    command = Command(text)
    assert not (command.only_reads and command.only_checks)


@pytest.mark.parametrize(
    "command",
    [
        "echo 'a' \"b\" # comment",
        "cat <<'END'\n$x ' )\nEND",
        "set -e; false; echo unreached",
        "trap 'echo bye' EXIT; exit 7",
        "exec echo replaced",
        "cd /usr",
        "sleep 0 &",
    ],
)
def test_a_captured_command_behaves_as_it_did(command, tmp_path):
    def run(text):
        script = ["bash", "-c", 'eval "$0" && pwd >&2', text]
        done = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout, "/usr" in done.stderr

    assert run(captured(command, tmp_path / "1.log", is_check=False)) == run(command)


@pytest.mark.parametrize("size", [0, PASS_THROUGH, PASS_THROUGH + 1])
def test_what_the_agent_saw_is_noted_however_short(size, tmp_path):
    script = captured(f"printf %{size}s | tr ' ' x", tmp_path / "1.log", is_check=False)
    shown = subprocess.check_output(["bash", "-c", script])
    assert shown == b"x" * size == (tmp_path / "1.shown").read_bytes()
