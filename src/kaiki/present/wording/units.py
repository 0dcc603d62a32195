"""The unit that a column is measured in, where its cells or its name say so."""

import re
import unicodedata
from typing import NamedTuple

from kaiki.estimation.records import Estimates
from kaiki.formula.syntax import Name
from kaiki.messages import Message
from kaiki.present.document import Text


class MeasureUnit(NamedTuple):
    """What follows a difference of 1, any other difference, and a value."""

    one: Text
    many: Text
    value: Text


def _counted(one: Text, many: Text) -> MeasureUnit:
    return MeasureUnit(one, many, many)


# Japanese counts an age with a word of its own.
_AGE = _counted(Message("{age:year|years}", age=1), Message("{age:year|years}", age=2))
_WORDS = {
    "year years yr yrs 年 年間": _counted(Message("year"), Message("years")),
    "歳": _AGE,
    "months か月": _counted(Message("month"), Message("months")),
    "weeks 週": _counted(Message("week"), Message("weeks")),
    "days 日": _counted(Message("day"), Message("days")),
    "hours hrs h 時間": _counted(Message("hour"), Message("hours")),
    "minutes mins min 分": _counted(Message("minute"), Message("minutes")),
    "seconds secs sec 秒": _counted(Message("second"), Message("seconds")),
    "yen jpy 円": _counted(Message("yen"), Message("yen")),
    "dollars usd $ ドル": _counted(Message("dollar"), Message("dollars")),
    "points pts 点": _counted(Message("point"), Message("points")),
    "% pct percent パーセント": MeasureUnit(Message("percentage point"), Message("percentage points"), "%"),
}
_BY_WORD = {word: unit for words, unit in _WORDS.items() for word in words.split()}
_SYMBOLS = ("lb", "lbs", "ft", "mph", "km/h", "kW", "kWh", "ha", "ppm", "L", "EUR", "ポイント", "坪", "畳")
# After an underscore these more often mean something else: temp_min, birth_year, score_m, 調査_年.
_ONLY_IN_BRACKETS = ("min", "sec", "year", "yr", "h", "m", "g", "L", "年", "日")
_ENDING = re.compile(
    r".+?(?:[(\[](?:単位:? ?)?(?P<bracketed>[^()\[\]]+)[)\]]|[_. ](?P<suffix>[^_. ()\[\]]+))"
)
_AGE_NAME = re.compile(r"年齢$|^年齢[(\[_]|^age(?![a-z])", re.IGNORECASE)


def unit_of(model: Estimates, column: str) -> MeasureUnit | None:
    """The one that the reader took off its cells, or else one that ends its name. It is never guessed."""
    for note in model.notes:
        if note.code == "unit_of_measure" and note.message.values["column"] == column:
            return _spelled(str(note.message.values["unit"]))
    name = unicodedata.normalize("NFKC", column).strip()
    ending = _ENDING.fullmatch(name)
    word = (ending["bracketed"] or ending["suffix"]).strip() if ending else ""
    unit = _spelled(word) if word and not (ending and ending["suffix"] in _ONLY_IN_BRACKETS) else None
    if unit is _BY_WORD["years"] and _AGE_NAME.search(name):
        return _AGE
    return unit or (_AGE if name.endswith("年齢") else None)


def response_unit(model: Estimates) -> MeasureUnit | None:
    """A response that is transformed has none."""
    response = model.design.response
    return unit_of(model, response.name) if isinstance(response, Name) else None


def _spelled(word: str) -> MeasureUnit | None:
    from kaiki.files.text import measures

    usual = word if word in _SYMBOLS else measures.split("1" + word.replace("m2", "m²"))[1]
    return _BY_WORD.get(usual or word.lower()) or (_counted(usual, usual) if usual else None)
