"""What a model writes never replaces its data, and is in the format that its name says."""

import pytest

import kaiki as kk

ROWS = "y,x\n1,1\n3,2\n2,3\n5,4\n4,5\n"
WRITERS = {
    "save": (".json", lambda fit, path: fit.save(path)),
    "report": (".html", lambda fit, path: fit.report(path)),
    "table": (".csv", lambda fit, path: kk.table(fit).save(path)),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("source", [str, kk.scan])
def test_the_input_is_not_overwritten_through_another_name(writer, source, tmp_path):
    (ending, write), data = WRITERS[writer], tmp_path / "data.csv"
    data.write_text(ROWS)
    (other := tmp_path / f"other{ending}").hardlink_to(data)
    with pytest.raises(kk.KaikiError, match="would overwrite the input"):
        write(kk.lm("y ~ x", source(data)), other)
    assert other.read_text() == ROWS


@pytest.mark.parametrize("writer", WRITERS)
def test_an_ending_of_another_format_is_refused(writer, tmp_path):
    ending, write = WRITERS[writer]
    with pytest.raises(kk.KaikiError, match=ending):
        write(kk.lm("y ~ x", {"y": [1, 3, 2], "x": [1, 2, 3]}), tmp_path / "out.pdf")
    assert list(tmp_path.iterdir()) == []
