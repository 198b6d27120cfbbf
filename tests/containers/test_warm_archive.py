import gzip
import io
import subprocess
import tarfile
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from containers.warm_archive import BadArchive, check_archive

TOP = "workspace/node_modules"


def entry(name, kind=tarfile.REGTYPE, link="", size=0):
    info = tarfile.TarInfo(name)
    info.type, info.linkname, info.size = kind, link, size
    return info.tobuf(tarfile.GNU_FORMAT)


def archive(*entries):
    return entry(TOP, tarfile.DIRTYPE) + b"".join(entries) + bytes(1024)


def link(name, target):
    return entry(f"{TOP}/{name}", tarfile.SYMTYPE, target)


SOUND = archive(entry(f"{TOP}/{'n' * 200}"), link("a", "../packages/a"), link("python", "/usr/bin/python3"))


def test_an_environment_may_link_to_a_python_outside_usr():
    python = link("bin/python", "/opt/python/3.15/bin/python3.15")
    check_archive(io.BytesIO(archive(entry(f"{TOP}/bin", tarfile.DIRTYPE), python)))
    with pytest.raises(BadArchive, match="leads outside"):
        check_archive(
            io.BytesIO(archive(entry(f"{TOP}/bin", tarfile.DIRTYPE), link("bin/python", "/run/hydra")))
        )


def test_what_tar_makes_of_an_install_is_accepted(tmp_path):
    folder = tmp_path / TOP / ("long name é " * 15)
    folder.mkdir(parents=True)
    (folder / "index.js").write_text("x" * 700)
    (folder / "twin.js").hardlink_to(folder / "index.js")
    (folder / "link").symlink_to(f"../{folder.name}/index.js")
    check_archive(io.BytesIO(subprocess.check_output(["tar", "--format=gnu", "-cf-", TOP], cwd=tmp_path)))
    check_archive(io.BytesIO(SOUND))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(archive(entry(f"{TOP}/../calc.py")), "outside", id="dots"),
        pytest.param(archive(entry(f"/{TOP}/x")), "outside", id="absolute"),
        pytest.param(archive(entry("workspace/calc.py")), "outside", id="source"),
        pytest.param(archive(entry("workspace/.git/vendor", tarfile.DIRTYPE)), "outside", id="git"),
        pytest.param(archive(entry("tmp/home/.gitconfig")), "outside", id="settings"),
        pytest.param(archive(link("a", "/run/hydra")), "leads outside", id="absolute link"),
        pytest.param(archive(link("a", "/opt/bin/python3")), "leads outside", id="not an environment's link"),
        pytest.param(archive(link("a", "../../etc")), "leads outside", id="climbing link"),
        pytest.param(archive(link("a", ".."), link("b", "a/../etc")), "leads outside", id="chained links"),
        pytest.param(
            archive(link("a", ".."), entry(f"{TOP}/a/calc.py")), "not in a folder", id="through link"
        ),
        pytest.param(archive(link("a", "b"), entry(f"{TOP}/a")), "twice", id="over link"),
        pytest.param(
            archive(entry(f"{TOP}/a", tarfile.LNKTYPE, "etc/passwd")), "leads outside", id="hard link"
        ),
        pytest.param(archive(entry(f"{TOP}/a", tarfile.FIFOTYPE)), "not a plain", id="pipe"),
        pytest.param(archive(entry(f"{TOP}/a", size=10 << 30)), "larger than the archive", id="10 GB"),
        pytest.param(archive(entry(f"{TOP}/{'n' * 5000}")), "longer than", id="long name"),
        pytest.param(gzip.compress(SOUND + bytes(1 << 20)), "uncompressed", id="gzip"),
        pytest.param(SOUND[:-1024], "not a whole", id="cut short"),
        pytest.param(SOUND + entry("etc/x"), "after its end", id="second archive"),
    ],
)
def test_a_harmful_archive_is_refused(content, cause):
    with pytest.raises(BadArchive, match=cause):
        check_archive(io.BytesIO(content))


@pytest.mark.parametrize("form", ["gnu", "posix"])
def test_ten_gigabytes_of_zeros_in_a_few_blocks_are_refused(tmp_path, form):
    (tmp_path / TOP).mkdir(parents=True)
    with (tmp_path / TOP / "zeros").open("wb") as file:
        file.truncate(10 << 30)
    content = subprocess.check_output(["tar", "--sparse", f"--format={form}", "-cf-", TOP], cwd=tmp_path)
    assert len(content) < 1 << 20
    with pytest.raises(BadArchive):
        check_archive(io.BytesIO(content))


@given(st.integers(0, len(SOUND)), st.binary(max_size=20))
def test_damage_raises_nothing_but_a_refusal(place, noise):
    with suppress(BadArchive):
        check_archive(io.BytesIO(SOUND[:place] + noise + SOUND[place + len(noise) :]))
