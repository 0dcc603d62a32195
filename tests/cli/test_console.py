import os
import re
import shlex
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest
from rich.cells import cell_len

from kaiki.cli import arguments
from kaiki.messages import catalogue

JAPANESE = "体重,身長,地域\n50,150,東\n56,161,西\n58,158,東\n70,175,西\n61,169,東\n".encode()
STEERING = b"y,g\n1,\x1b[2J[red]a\n2,\x1b[2J[red]a\n4,b\xc2\x9b[/]\n7,b\xc2\x9b[/]\n"
FIT = "fit", "cars.csv", "dist ~ speed"
EAGER_BAR = "import kaiki.cli.progress as progress; progress.PATIENCE = 0"
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


@pytest.mark.parametrize("command", ["fit", "compare", "pool", "score", "predict", "inspect"])
def test_help_has_examples_that_parse(kaiki, command):
    examples = re.findall(r"(?m)^  kaiki (.*)", kaiki(command, "--help").out)
    assert {arguments.parse(shlex.split(example), "en").command for example in examples} == {command}


@pytest.mark.parametrize(("lang", "words"), [("en", "as categories"), ("ja", "カテゴリとして")])
def test_help_explains_formulas(kaiki, lang, words):
    for command in (), ("table",):
        assert re.search(rf"factor\(\) .*{words}", kaiki(*command, "--lang", lang, "--help").out)


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["--help"], "numpy polars rich babel"),
        (FIT, "rich babel matplotlib jinja2 pandas pyarrow scipy.stats"),
    ],
)
def test_only_what_is_needed_is_imported(start, words, unwanted):
    process = start(*words, first="import atexit; atexit.register(lambda: print(*sys.modules))")
    imported = process.communicate()[0].decode().splitlines()[-1].split()
    assert "kaiki.cli" in imported
    assert not set(imported) & set(unwanted.split())


def test_every_sentence_has_its_japanese():
    from babel.messages.extract import extract_from_dir

    found = extract_from_dir(Path(arguments.__file__).parent, keywords={"Message": None, "KaikiError": None})
    for _, _, template, *_ in found:
        assert set(re.findall(r"\{\w+\}", catalogue("ja")[template])) == set(re.findall(r"\{\w+\}", template))


def test_language_comes_from_the_flag_else_the_locale(kaiki, refusal, monkeypatch):
    assert "決定係数" in kaiki(*FIT, "--lang", "ja").out
    monkeypatch.setenv("LC_ALL", "ja_JP.UTF-8")
    assert "コマンド" in kaiki("--help").out
    assert refusal("fit", "none.csv", "y ~ x").startswith("エラー: ")
    assert "Check the name" not in refusal("fit", "none.csv", "y ~ x")
    assert "を指定してください" in refusal("fit")
    assert kaiki("inspect", "-", stdin=b"a,a\n1,2\n").err.startswith("警告")
    assert refusal("fit", "--lang=en").startswith("Error: ")


def test_cp932_console(kaiki):
    result = kaiki(
        "fit", "-", "体重 ~ 身長 + 地域", "--lang", "ja", "--vif", stdin=JAPANESE, encoding="cp932"
    )
    assert "地域[西]" in result.out
    assert "\\" not in result.out
    assert len(set(map(cell_len, result.out.splitlines()[-3:]))) == 1


def test_ascii_console(kaiki, record):
    words = "fit", "-", "体重 ~ 身長", "--lang", "ja"
    result = kaiki(*words, stdin=JAPANESE, encoding="ascii")
    assert "Linear regression" in result.out
    assert r"\u8eab\u9577" in result.out
    assert record(*words, stdin=JAPANESE, encoding="ascii")["coefficients"][1]["term"] == "身長"


def test_formula_under_an_ascii_locale(record):
    formula = "体重 ~ 身長".encode().decode("ascii", "surrogateescape")
    assert record("fit", "-", formula, stdin=JAPANESE)["coefficients"][1]["term"] == "身長"


@pytest.mark.parametrize(("encoding", "lang"), [("ascii", "en"), ("cp932", "ja")])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_mathematics_is_spelled_out_where_it_must_be(kaiki, encoding, lang, family):
    result = kaiki(*FIT, "--family", family, "--explain", "--check", "--lang", lang, encoding=encoding)
    assert result.status == 0
    assert not re.findall(r"\\[ux]\w+", result.out)


@pytest.mark.parametrize(
    "words",
    [
        ("fit", "-", "y ~ g", "--effects"),
        ("fit", "-", "y ~ g", "--json"),
        ("inspect", "-"),
        ("inspect", "\x1b[2J[red]"),
    ],
)
def test_control_characters_and_markup_are_inert(kaiki, words):
    result = kaiki(*words, stdin=STEERING)
    assert "[2J[red]" in result.out + result.err
    assert not re.search("[\x1b\x9b]", result.out + result.err)


@pytest.fixture
def terminal():
    """The program's end of a terminal, and a function that reads the screen up to some text or its end."""
    screen, device = os.openpty()
    seen = bytearray()

    def read(until=None):
        with suppress(OSError):
            while not (until and until in seen) and (data := os.read(screen, 4096)):
                seen.extend(data)
                assert len(seen) < 100_000
        return bytes(seen)

    with os.fdopen(device, "wb") as file:
        yield file, read
    os.close(screen)


@posix
@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_bar_on_a_terminal_and_a_quiet_stop(start, terminal, stop, status):
    device, read = terminal
    process = start("fit", "-", "y ~ x", first=EAGER_BAR, stdin=-1, stderr=device)
    device.close()
    read(until=b"Reading and fitting")
    # More than a pipe holds, so that the command has finished its imports and then waits for input.
    process.stdin.write(b"x,y\n" + b"1,2\n" * 50_000)
    process.stdin.flush()
    time.sleep(0.5)
    process.send_signal(stop)
    assert process.wait(timeout=30) == status
    assert b"Traceback" not in read()
    assert b"\x1b[?25h" in read()  # the cursor is back


def test_no_bar_on_a_pipe(start):
    out, err = start(*FIT, first=EAGER_BAR).communicate()
    assert (b"speed" in out, err) == (True, b"")


@posix
def test_predictions_on_a_terminal_are_inert(kaiki, start, terminal):
    Path("odd.csv").write_bytes(STEERING)
    kaiki("fit", "odd.csv", "y ~ g", "--save", "m.json")
    device, read = terminal
    start("predict", "m.json", "odd.csv", stdout=device)
    device.close()
    assert rb"\x1b[2J[red]a" in read()
    assert b"\x1b" not in read()


@posix
@pytest.mark.parametrize("words", [FIT, ("predict", "m.json", "cars.csv"), ("--help",)])
def test_closed_pipe_is_quiet(kaiki, start, words):
    kaiki(*FIT, "--save", "m.json")
    reader, writer = os.pipe()
    os.close(reader)
    process = start(*words, stdout=writer)
    os.close(writer)
    assert process.communicate()[1] == b""
    assert process.returncode in (0, 141)
