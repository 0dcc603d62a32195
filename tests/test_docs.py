"""The manual's examples run, and print what the pages show.

- A `pycon` block is a doctest. A warning prints as `KaikiWarning: ...`, and blank lines need no marker.
- In a `console` block, each `$` command that calls `kaiki` is run, with standard error in its output.
- A `python` block is a fragment, which is only compiled.

A page has one namespace and one temporary folder, with a copy of examples/. `...` matches any text.

    python tests/test_docs.py [PAGE ...]    # rewrite the outputs that no longer match, then read the diff
"""

import ast
import doctest
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import traceback
import warnings
from contextlib import chdir, contextmanager, redirect_stderr
from pathlib import Path
from unittest import mock

import polars as pl
import pytest

import kaiki as kk
from kaiki.cli import main
from kaiki.design.event import AFFIRMATIVE
from kaiki.diagnostics import free_checks
from kaiki.files.cleaning import rows
from kaiki.formula.functions import FUNCTIONS
from kaiki.messages import Message

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
ENVIRONMENT = {"LC_ALL": "C.UTF-8", "COLUMNS": "110", "POLARS_TABLE_WIDTH": "110", "PYTHONUTF8": "1"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    """The language, the first line's index and the text of each fenced block."""
    text = page.read_text(encoding="utf-8")
    return [(block[1], text.count("\n", 0, block.start(2)), block[2]) for block in BLOCK.finditer(text)]


def python_examples(text):
    marked = re.sub(r"(?m)^ *\n", "<BLANKLINE>\n", text)
    return doctest.DocTestParser().get_examples(marked)


def console_examples(text):
    """Each is a call of `shell` with as many lines as the command has."""
    return [
        doctest.Example(f'_shell(r""" {found[1]} """)', found[2], lineno=text.count("\n", 0, found.start()))
        for found in COMMAND.finditer(text)
        if re.search(r"(^|[|;&] *|=\S* )kaiki\b", found[1])
    ]


def shell(command):
    """A plain command runs in this process, which saves starting Python."""
    command = command.replace("\\\n", " ").strip()
    unquoted = re.sub(r""""[^"]*"|'[^']*'""", "", command)
    if command.startswith("kaiki") and not re.search(r"[|<>;&]", unquoted):
        with redirect_stderr(sys.stdout):
            main(shlex.split(command, comments=True)[1:])
        return
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    output = subprocess.run(
        command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=os.environ | {"PATH": path}
    ).stdout
    print(output.decode(), end="")


class Checker(doctest.OutputChecker):
    """The sign of a number that rounds to zero is rounding error, and differs between machines."""

    def check_output(self, want, got, optionflags):
        want, got = (re.sub(r"-(0\.0+)\b", r"\1", text) for text in (want, got))
        return super().check_output(want, got, optionflags)


class Runner(doctest.DocTestRunner):
    """Keeps each example that fails, with what it printed."""

    def __init__(self):
        super().__init__(
            Checker(), verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        )
        self.mismatches = []

    def report_failure(self, out, test, example, got):
        self.mismatches.append((example, re.sub(r"(?m)^(Traceback .*\n)(?: .*\n)+", r"\1  ...\n", got)))

    def report_unexpected_exception(self, out, test, example, exc_info):
        self.report_failure(out, test, example, "".join(traceback.format_exception(exc_info[1])))


@contextmanager
def readers_machine():
    """A fresh folder and fixed settings, whatever a page changes in them."""
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        mock.patch.dict(os.environ, ENVIRONMENT),
        pl.Config(),
        warnings.catch_warnings(),
    ):
        shutil.copytree(ROOT / "examples", "examples")
        warnings.simplefilter("always", kk.KaikiWarning)
        warnings.showwarning = lambda message, category, *_: print(f"{category.__name__}: {message}")
        yield


def mismatches(page):
    """The examples whose output is not what the page shows, each with its real output."""
    readers, examples = {"pycon": python_examples, "console": console_examples}, []
    for language, first_line, text in blocks(page):
        for example in readers[language](text) if language in readers else ():
            example.lineno += first_line
            examples.append(example)
    runner, names = Runner(), {"__name__": "__main__", "_shell": shell}
    with readers_machine():
        runner.run(doctest.DocTest(examples, names, page.name, str(page), 0, None))
    return runner.mismatches


def refresh(page):
    """Put the real output in place of each one that does not match."""
    lines = page.read_text(encoding="utf-8").splitlines(keepends=True)
    for example, got in reversed(mismatches(page)):
        start = example.lineno + example.source.count("\n")
        lines[start : start + example.want.count("\n")] = [re.sub(r"(?m) +$", "", got)]
        print(f"{page.name}:{example.lineno + 1}{' raises an error' * ('Traceback' in got)}")
    page.write_text("".join(lines), encoding="utf-8")


@each_page
def test_a_page_shows_what_its_examples_print(page):
    for language, first_line, text in blocks(page):
        if language == "python":
            compile("\n" * first_line + text, str(page), "exec")
    report = "\n".join(
        f"{page.name}:{example.lineno + 1}\n{example.source}shows\n{example.want}but prints\n{got}"
        for example, got in mismatches(page)
    )
    assert not report, report


def test_wrong_outputs_are_found_and_refreshed(tmp_path):
    page = tmp_path / "page.md"
    text = "```pycon\n>>> print('a\\n\\nb')\n{}```\n\n```console\n$ pip install x\n$ kaiki --version\n{}```\n"
    page.write_text(text.format("a\n\nc\n", ""), encoding="utf-8")
    assert [example.lineno + 1 for example, _ in mismatches(page)] == [2, 10]
    refresh(page)
    assert page.read_text(encoding="utf-8") == text.format("a\n\nb\n", f"kaiki {kk.__version__}\n")


@each_page
def test_links_lead_to_files(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_example_data_is_what_its_script_makes(tmp_path):
    runpy.run_path(shutil.copy(ROOT / "examples/make.py", tmp_path), run_name="__main__")
    made, kept = (
        {path.name: path.read_bytes().splitlines() for path in folder.glob("*.csv")}
        for folder in (tmp_path, ROOT / "examples")
    )
    assert made == kept


def read_page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def note_codes():
    """The first argument of every `Note(...)` in the source."""
    computed = {
        "f'{column.family}_format'": ["number_format", "date_format"],
        "code": list(rows._sentences(Message("row"))),
        "check.code": [check.code for check in free_checks.CHECKS if check.screen],
        "note['code']": [],  # read back from a saved model
    }
    for path in Path(kk.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "Note":
                code = node.args[0]
                yield from [code.value] if isinstance(code, ast.Constant) else computed[ast.unparse(code)]


def test_every_note_code_is_listed_once():
    assert sorted(re.findall(r"(?m)^\| `(\w+)` \|", read_page("notes.md"))) == sorted(set(note_codes()))


def test_every_formula_function_and_affirmative_word_is_listed():
    page = read_page("formulas.md")
    section = page.partition("## Functions")[2].partition("\n## ")[0]
    listed = re.findall(r"`([\w.]+)\(", " ".join(re.findall(r"(?m)^\| (.*?) \|", section)))
    assert set(listed) == {name for name in FUNCTIONS if name[0].isalpha()}
    assert set(re.findall(r"`(.+?)`", " ".join(re.findall(r"(?m)^> .*", page)))) == AFFIRMATIVE


def test_the_api_reference_is_current_and_has_every_public_name():
    page = read_page("api.md")
    assert page == runpy.run_path(str(ROOT / "docs/make_api.py"))["page"](), "run: python docs/make_api.py"
    assert sorted(re.findall(r"(?m)^### `kk\.(\w+)", page)) == sorted(kk.__all__)


if __name__ == "__main__":
    for chosen in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        refresh(chosen)
