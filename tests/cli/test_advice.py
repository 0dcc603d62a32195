import re
from pathlib import Path

import pytest

import kaiki as kk
from kaiki.cli.arguments import parse
from kaiki.messages import Message, catalogue

ADVICE = parse(["inspect", "-"], "en").advice


@pytest.mark.parametrize(
    ("python", "shell"),
    [
        ('Use vcov="HC3", or weights= if you can.', "Use --vcov HC3, or --weights if you can."),
        ('use glm with family="poisson" or "negbin"', "use --family poisson or negbin"),
        ('add zero="~ 1"', 'add --zero "~ 1"'),
        (
            "Use effects(ratio=True) or anova(3), then predict().",
            "Use --effects --ratio or --anova 3, then kaiki predict.",
        ),
        ('See plot() or plot("roc").', "See --plot or --plot-kind roc."),
        ("pass groups=False", "pass --no-groups"),
        ("Set years_from to 1930, or set the order.", "Set --years-from to 1930, or set the order."),
        (
            'encoding を指定するか、vcov="HC3" を使います。',
            "--encoding を指定するか、--vcov HC3 を使います。",
        ),
        ("scale(), factor(x, levels=) and ax= stay", "scale(), factor(x, levels=) and ax= stay"),
    ],
)
def test_respelling(python, shell):
    assert ADVICE.respelt(python) == shell


def test_both_languages_name_the_same_flags():
    for pair in catalogue("ja").items():
        english, japanese = (set(re.findall(r"--[a-z-]+", ADVICE.respelt(text))) for text in pair)
        assert english == japanese, pair


@pytest.mark.parametrize("lang", ["en", "ja"])
def test_notes_checks_and_the_report_speak_of_flags(kaiki, lang):
    words = "fit", "warpbreaks.csv", "breaks ~ wool", "--family", "poisson", "--check", "--lang", lang
    result = kaiki(*words, "--report", "r.html", "--save", "m.json")
    for text in result.out, Path("r.html").read_text(encoding="utf-8"):
        assert "--family negbin" in text
        assert "family=" not in text
    assert 'family="negbin"' in kk.load("m.json").summary()


def test_a_users_text_is_left_alone_and_python_speaks_as_before(refusal):
    assert '"vcov="HC3" anova()"' in refusal("fit", "cars.csv", 'dist ~ `vcov="HC3" anova()`')
    assert Message('Use vcov="HC3".').render() == 'Use vcov="HC3".'
