"""Writing files."""

import csv
import io
import os
import subprocess
import sys

import polars as pl
import pytest

from kaiki import KaikiError
from kaiki.files.output import atomic_write, output_ending, write_csv

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def test_failure_leaves_the_old_file_and_nothing_else(save, tmp_path):
    path = save("old")
    with pytest.raises(ZeroDivisionError), atomic_write(path) as file:
        file.write(b"new")
        raise ZeroDivisionError
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_missing_folder_is_a_refusal(tmp_path):
    with pytest.raises(KaikiError, match=r"Cannot write .*out"), atomic_write(tmp_path / "absent" / "out"):
        pass


@posix
def test_links_and_permissions_survive(save, tmp_path):
    path, link, new = save("old"), tmp_path / "link", tmp_path / "new"
    usual_mode = path.stat().st_mode
    path.chmod(0o600)
    link.symlink_to(path)
    for target in (link, new):
        with atomic_write(target) as file:
            file.write(b"new")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "new", 0o600)
    assert new.stat().st_mode == usual_mode


@posix
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_refused_under_any_name(save, tmp_path, link):
    path = save("old")
    link(path, tmp_path / "link")
    for name in (path, tmp_path / "link", f"{tmp_path}/./{path.name}"):
        with pytest.raises(KaikiError, match="would overwrite the input"), atomic_write(name, [path]):
            pass
    assert path.read_text() == "old"


def test_the_ending_is_one_that_the_writer_knows():
    assert [output_ending(name, [".html", ".htm"]) for name in ("a.HTM", "v1.2/a")] == [".htm", ".html"]
    with pytest.raises(KaikiError, match=r"a\.xlsx must end in one of \.html"):
        output_ending("a.xlsx", [".html"])


@posix
def test_standard_output():
    code = "from kaiki.files.output import *\nwith atomic_write('/dev/stdout') as file: file.write(b'hi')"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"hi"


def test_text_stays_text_and_numbers_stay_numbers():
    risky, safe = ["=1+1", "+A1", "-2+3", "@SUM(1)", "\tx", "\rx", " =1"], ["-1.5", "-1,234", "-", "a=b"]
    frame = pl.DataFrame({"=name": risky + safe}).with_columns(n=-1.5, level=pl.lit("@a", pl.Enum(["@a"])))
    file = io.BytesIO()
    write_csv(frame, file)
    write_csv(frame.tail(1), file, header=False)
    header, *rows = csv.reader(io.StringIO(file.getvalue().decode(), newline=""))
    assert header == ["'=name", "n", "level"]
    assert rows == [[text, "-1.5", "'@a"] for text in ["'" + text for text in risky] + safe + safe[-1:]]
