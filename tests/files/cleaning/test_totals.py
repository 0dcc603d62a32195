"""Totals never enter silently, and data never leaves as a total."""

import pytest

from kaiki.files.reader import load

HEADER = "shop,x,y\n"
EAST, WEST = "a,1.5,10\nb,2.5,30\n", "c,4.5,20\nd,3.5,70\ne,6.5,50\n"
Y = [10, 30, 20, 70, 50]


def read(path):
    loaded = load(path, choose=lambda names, _: ["y"])
    return loaded.frame["y"].to_list(), {note.code: note for note in loaded.notes}


@pytest.mark.parametrize(
    "body",
    [
        EAST + WEST + "Total,18.5,180\n",
        EAST + WEST + "合　計,,180\n",
        EAST + WEST + ",Total,180\n",
        EAST + WEST + ",18.5,180\n",
        EAST + WEST + "Yhteensä,18.5,180\n",
        EAST + WEST + "Total (all shops),18.5,180\n\nSource: tills\n",
        EAST + WEST + "Min,1.5,10\nMax,6.5,70\n",
        EAST + WEST + "Median,3.5,30\nMean,3.7,36\n",
        EAST + WEST + "平均,3.7,36\n",
        EAST + WEST + ",Max,70\n",
        EAST + WEST + "Mean,3.7,36\nSD,1.92,24.1\n",
        EAST + WEST + "合計,18.5,180\n平均,3.7,36\n",
        "全国,18.5,180\n" + EAST + WEST,
        EAST + "小計,4,40\n" + WEST + "小計,14.5,140\n総計,18.5,180\n",
        EAST + "East Total,4,40\n" + WEST + "West Total,14.5,140\nGrand Total,18.5,180\n",
    ],
)
def test_totals_are_left_out_though_their_label_is_not_used(save, body):
    values, notes = read(save(HEADER + body))
    assert values == Y
    assert "line " in notes["total_row"].text


@pytest.mark.parametrize("label", ["計", ""])
def test_total_of_formatted_numbers(save, label):
    rows = "".join(f'{shop},"¥{y * 100:,}"\n' for shop, y in zip([*"abcde", label], [*Y, 180], strict=True))
    assert read(save("shop,y\n" + rows))[0] == [y * 100 for y in Y]


@pytest.mark.parametrize("label", ["Total", ""])
def test_total_of_a_file_of_many_blocks(save, small_blocks, label):
    values, notes = read(save(HEADER + (EAST + WEST) * 500 + f"{label},9250,90000\n"))
    assert values == Y * 500
    assert "line 2502 " in notes["total_row"].text


def test_total_with_thousands_points(save):
    text = "shop;x;y\na;1,5;1.200\nb;2,5;900\nc;1,5;1.100\nd;2,5;800\n;;4.000\n"
    assert read(save(text))[0] == [1200, 900, 1100, 800]


def test_label_that_does_not_add_up_is_kept_with_a_warning(save):
    values, notes = read(save(HEADER + "partial,1,7\ntotal,2,9\npartial,3,4\ntotal,5,6\n"))
    assert values == [7, 9, 4, 6]
    assert notes["possible_total"].warning
    assert "line 3 " in notes["possible_total"].text


@pytest.mark.parametrize(
    "body",
    [
        "poor,1,7\naverage,2,9\ngood,3,4\naverage,2,6\n",
        "本,1,7\n靴,2,9\n時計,3,4\n傘,5,6\n",
        "a,1,1\nb,2,2\nc,3,3\n",
        EAST + WEST + "Total Recall,2,40\n",
        EAST + WEST + "f,,\n",
        EAST + WEST + "Christopher Alexander,,\n",
        EAST + WEST + "Max,3.7,81\n",
        EAST + WEST + "Min,1.5,36\nMax,6.5,12\n",
        EAST + WEST + "Max,1.5,10\nMin,6.5,70\n",
        "本,,1\n靴,,2\n時計,,3\n傘,,9\n",
    ],
)
def test_data_stays(save, body):
    values, notes = read(save(HEADER + body))
    assert (len(values), notes) == (body.count("\n"), {})


@pytest.mark.parametrize("row", ["Total,,185", "Max,6.5,70", "Average,3.7,50", "SD,3.7,36"])
def test_last_row_that_is_not_proved_is_kept_with_a_warning(save, row):
    values, notes = read(save(HEADER + EAST + WEST + row))
    assert (len(values), list(notes)) == (6, ["possible_total"])


@pytest.mark.parametrize("name", ["Max", "時計"])
@pytest.mark.parametrize("summary", ["Total,24,240", "Mean,4,40"])
def test_row_that_only_has_a_label_counts_in_the_summary(save, name, summary):
    assert read(save(f"{HEADER}{EAST}{WEST}{name},5.5,60\n{summary}\n"))[0] == [*Y, 60]


@pytest.mark.parametrize(
    "body",
    ["全国,9250,90000\n" + (EAST + WEST) * 500, (EAST + WEST) * 500 + "Mean,3.7,36\n"],
    ids=["total first", "mean"],
)
def test_the_number_of_blocks_changes_nothing(save, small_blocks, body):
    assert read(save(HEADER + body))[0] == Y * 500


def test_chance_sum_in_a_wide_table_is_data(save):
    values, notes = read(save("y,a,b,c,d\n" + "1,1,7,8,9\n" * 4 + "4,4,7,8,9\n"))
    assert (values, notes) == ([1, 1, 1, 1, 4], {})
