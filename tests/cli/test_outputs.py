from pathlib import Path

import pytest

FIT = "fit", "cars.csv", "dist ~ speed"


@pytest.mark.parametrize("flag", ["--save", "--report", "--plot"])
@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
def test_input_is_never_overwritten(refusal, tables, flag, link):
    if link:
        link(Path("out.png"), "cars.csv")
    assert "would overwrite the input cars.csv" in refusal(*FIT, flag, "out.png" if link else "./cars.csv")
    assert Path("cars.csv").read_text() == tables["cars"]


def test_nor_a_file_of_a_glob_nor_the_model(kaiki, refusal):
    assert "overwrite" in refusal("fit", "*cars.csv", "y ~ x", "--save", "mtcars.csv")
    kaiki(*FIT, "--save", "m.json")
    assert "overwrite the input m.json" in refusal("predict", "m.json", "cars.csv", "-o", "m.json")


def test_nor_a_file_that_the_shell_redirects(start, tables):
    with Path("cars.csv").open() as source, Path("cars.csv").open("a") as appended:
        reading = start("fit", "-", "dist ~ speed", "--save", "cars.csv", stdin=source)
        appending = start(*FIT, stdout=appended)
        assert (reading.wait(), appending.wait()) == (2, 2)
    assert Path("cars.csv").read_text() == tables["cars"]


def test_outputs_do_not_overwrite_one_another(refusal):
    Path("link").symlink_to("out")
    assert "same file" in refusal(*FIT, "--save", "out", "--report", "link")
    assert not Path("out").exists()


@pytest.mark.parametrize("path", ["none/m.json", ".", "cars.csv/m.json", "new/", "", "-", "loop", "x" * 300])
def test_paths_are_checked_before_the_data_is_read(refusal, path):
    Path("loop").symlink_to("loop")
    message = refusal("fit", "cars.csv", "no ~ such", "--save", path)
    assert "Cannot write" in message or "needs the name of a file" in message


def test_refusal_writes_nothing(refusal, folder):
    before = set(folder.iterdir())
    assert "roc" in refusal(*FIT, "--save", "m.json", "--plot", "p.png", "--plot-kind", "roc")
    assert set(folder.iterdir()) == before
