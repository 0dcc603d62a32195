"""Units of measure after a number: 45歳, 61.5 kg, 300万円."""

import re

import polars as pl

# Each is a unit with its other spellings. Endings that make labels are not here: 20代, 1組, 3年, 2L, 1990s.
_UNITS = (
    "歳=才 人=名 件 点 個 回 本 枚 台 冊 歩 秒 分 時間 日=日間 週=週間 か月=ヶ月=カ月=ヵ月=ケ月 年間 "
    "千円 万円 百万円 億円 千人 万人 "
    "kg=㎏=Kg g mg=㎎ km=㎞ m cm=㎝ mm=㎜ m²=㎡ mL=ml=㎖ ℃=°C kcal mmHg mg/dL=mg/dl"
)
_FULL_WIDTH = {code: code + 0xFEE0 for code in range(ord("A"), ord("z") + 1)}
_UNIT_FOR = {
    written: spellings.partition("=")[0]
    for spellings in _UNITS.split()
    for spelling in spellings.split("=")
    for written in (spelling, spelling.translate(_FULL_WIDTH))
}

#: Python and Polars read it alike.
ENDING = f" ?(?:{'|'.join(_UNIT_FOR)})$"
#: A duration or a time of day, which is counted in hours. In 1:30 the unit is unknown.
CLOCK = r"^(-?)([0-9]+):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)$"
HOURS = "h"
_QUANTITY = re.compile(r"(.*[0-9]) ?([^0-9]+)")


def split(text: str) -> tuple[str, str]:
    """The text without the unit that follows its last digit, if any, and that unit's usual spelling."""
    match = _QUANTITY.fullmatch(text)
    return (match[1], _UNIT_FOR[match[2]]) if match and match[2] in _UNIT_FOR else (text, "")


def hours(cells: pl.Series) -> pl.Series:
    """The values of cells that match CLOCK."""
    sign, *parts = cells.str.extract_groups(CLOCK).struct.unnest()
    hour, minute, second = (part.cast(pl.Float64) for part in parts)
    return (hour * 3600 + minute * 60 + second) / 3600 * (1 - 2 * (sign == "-").cast(pl.Int8))
