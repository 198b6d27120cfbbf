import os
import subprocess
import sys

import psutil
import pytest

from gates.openspec.model import ChangeError
from orchestrator.git.command import GitError
from orchestrator.git.reader import Reader
from orchestrator.git.tree import CommitTree
from tests.rig.site import git, write_files


@pytest.fixture
def reader(tmp_path):
    git(tmp_path, "init", "-q")
    names = ("a.txt", "a/b", "a-b/c d", "a/é/f", "z", os.fsdecode(b"latin\xe9"), "x\ny")
    write_files(tmp_path, dict.fromkeys(names, "text"))
    (tmp_path / "z").chmod(0o755)
    (tmp_path / "link").symlink_to("a")
    git(tmp_path, "add", "--all")
    git(tmp_path, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},module")
    git(tmp_path, "commit", "-qm", "First")
    return Reader(tmp_path / ".git")


@pytest.fixture
def head(reader, tmp_path):
    return git(tmp_path, "rev-parse", "HEAD")


@pytest.mark.parametrize("path", [".", "a", "a/", "a/é", "a.txt", "link", "link/b", "module", "none", "a*"])
def test_it_lists_what_git_lists(reader, head, tmp_path, path):
    command = ["git", "--literal-pathspecs", "ls-tree", "-r", "-z", "HEAD", "--", path]
    records = subprocess.check_output(command, cwd=tmp_path).split(b"\0")[:-1]
    listed = [(name, *about.decode().split()[::2]) for about, name in (each.split(b"\t") for each in records)]
    assert list(reader.walk(head, path)) == listed


def test_what_is_missing_is_an_error_and_not_an_empty_tree(reader, tmp_path):
    assert not reader.has("2" * 40) and not reader.has("") and not Reader(tmp_path / "gone").has("2" * 40)
    for ask in (lambda: reader.entries("2" * 40, "."), lambda: reader.contents(["2" * 40])):
        with pytest.raises(GitError):
            ask()


def test_a_tree_that_repeats_itself_is_refused_at_the_limit(reader, tmp_path, monkeypatch):
    monkeypatch.setattr("orchestrator.git.reader.MAX_TREE_ENTRIES", 1000)
    tree = git(tmp_path, "rev-parse", "HEAD:a")
    for _ in range(12):
        listing = "".join(f"040000 tree {tree}\t{number}\n" for number in range(10))
        tree = subprocess.check_output(["git", "mktree"], cwd=tmp_path, input=listing, text=True).strip()
    with pytest.raises(GitError, match="more than 1,000"):
        list(reader.walk(tree))


def test_a_spec_is_never_read_through_a_link(reader, head):
    tree = CommitTree(reader, head)
    assert (tree.read("a/b"), tree.read("a.txt/b"), tree.paths("a")) == (b"text", None, ["a/b", "a/é/f"])
    with pytest.raises(ChangeError, match="link: is a symbolic link"):
        tree.read("link/b")


def test_only_a_whole_name_is_a_ref(reader, tmp_path):
    git(tmp_path, "branch", "feature/7/é")
    assert reader.tip("refs/heads/feature/7/é") == git(tmp_path, "rev-parse", "HEAD")
    for name in ("", "feature", "feature/7/é/more", "a..b"):
        assert reader.tip(f"refs/heads/{name}") is None


def test_each_listed_file_can_be_read_whatever_its_name(reader, head):
    tree = CommitTree(reader, head)
    assert "latin\ufffd" in tree.paths(".") and tree.read("latin\ufffd") == b"text"
    assert CommitTree(reader, "4b825dc642cb6eb9a060e54bf8d69288fbee4904").paths("openspec") == []


def test_a_commit_with_a_malformed_author_is_read_as_git_reads_it(reader, tmp_path):
    text = f"tree {git(tmp_path, 'rev-parse', 'HEAD:a')}\nauthor nobody\ncommitter nobody\n\nOld\n"
    command = ["git", "hash-object", "-w", "--literally", "-t", "commit", "--stdin"]
    commit = subprocess.check_output(command, cwd=tmp_path, input=text, text=True).strip()
    assert reader.has(commit) and reader.folders(commit, ".") == ["é"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_a_mirror_on_another_users_volume_is_read(reader, head, tmp_path):
    os.chown(tmp_path / ".git", 65534, 65534)
    assert reader.has(head)


def test_it_loads_on_a_machine_with_no_certificates_and_leaves_the_variables_alone():
    code = (
        "import os, orchestrator.git.reader; print(os.environ['SSL_CERT_FILE'], os.environ['SSL_CERT_DIR'])"
    )
    missing = {"SSL_CERT_FILE": "/no/file", "SSL_CERT_DIR": "/no/folder"}
    assert subprocess.check_output([sys.executable, "-c", code], env=missing) == b"/no/file /no/folder\n"


def test_a_reader_survives_a_repack_and_holds_no_pack_once_it_is_dropped(head, tmp_path):
    def open_packs():
        return [file for file in psutil.Process().open_files() if file.path.startswith(str(tmp_path))]

    git(tmp_path, "repack", "-qd")
    reader = Reader(tmp_path / ".git")
    assert not reader.has("1" * 40)  # it has listed the pack, and not yet opened it
    git(tmp_path, "commit", "-qm", "Second", "--allow-empty")
    git(tmp_path, "repack", "-qad")
    assert reader.has(git(tmp_path, "rev-parse", "HEAD")) and reader.entry(head, "a/b").size == 4
    assert open_packs()
    del reader
    assert not open_packs()
