"""Every sentence for users has exactly one translation in each language, with the same slots."""

import ast
import re
from collections import defaultdict
from functools import cache
from pathlib import Path

import pytest
from babel.messages.pofile import read_po

import kaiki as kk
from kaiki.messages import LANGUAGES, Message
from kaiki.saved import sentences

PACKAGE = Path(kk.__file__).parent
SLOT = re.compile(r"\{(\w+)[:}]")

each_language = pytest.mark.parametrize("lang", [lang for lang in LANGUAGES if lang != "en"])


@cache
def templates():
    """The place of each template in the source. Babel's extractor would miss some calls within calls."""
    saved = {template: f"saved/sentences.json: {code}" for code, template in sentences.templates().items()}
    return saved | {
        node.args[0].value: f"{path.relative_to(PACKAGE)}:{node.lineno}"
        for path in sorted(PACKAGE.rglob("*.py"))
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call)
        and getattr(node.func, "id", None) in ("Message", "KaikiError")
        and isinstance(node.args[0], ast.Constant)
    }


@cache
def entries(lang):
    """(catalogue, template, translation). Entries are parsed singly, because Babel merges repeated ones."""
    return [
        (path.name, message.id, message.string)
        for path in sorted((PACKAGE / "locale" / lang).glob("*.po"))
        for entry in re.split(r"(?m)^(?=msgid )", path.read_text(encoding="utf-8"))
        for message in read_po(entry.splitlines(), abort_invalid=True)
        if message.id
    ]


@each_language
def test_every_template_is_translated(lang):
    translated = {template for _, template, translation in entries(lang) if translation}
    assert len(templates()) > 100
    assert {text: place for text, place in templates().items() if text not in translated} == {}


@each_language
def test_translations_keep_the_slots(lang):
    changed = [
        (name, template)
        for name, template, translation in entries(lang)
        if set(SLOT.findall(template)) != set(SLOT.findall(translation))
    ]
    assert changed == []


@each_language
def test_no_translation_is_stale(lang):
    assert [(name, template) for name, template, _ in entries(lang) if template not in templates()] == []


@each_language
def test_no_template_is_translated_twice(lang):
    homes = defaultdict(list)
    for name, template, _ in entries(lang):
        homes[template].append(name)
    assert {template: names for template, names in homes.items() if len(names) > 1} == {}


@pytest.mark.parametrize(("count", "text"), [(0, "0 rows are"), (1, "1 row is"), (1.5, "1.5 rows are")])
def test_a_plural_follows_its_number(count, text):
    assert str(Message("{count} {count:row is|rows are}", count=count)) == text


def test_a_plural_follows_the_length_of_its_list():
    texts = [str(Message("{names} {names:has|have} none", names=names)) for names in (["a"], ["a", "b"])]
    assert texts == ["a has none", "a, b have none"]


def test_no_template_hedges_a_plural():
    assert [text for text in templates() if re.search(r"\w\(e?s\)", text)] == []


def test_a_refusal_and_the_messages_inside_it_render_in_japanese():
    with pytest.raises(kk.KaikiError) as refusal:
        kk.lm("体重 ~ 身長さ", {"体重": [50, 60, 65], "身長": [150, 165, 170]})
    assert refusal.value.message.render("ja").splitlines() == [
        "「身長さ」という列はありません。「身長」の誤りではありませんか。",
        "  体重 ~ 身長さ",
        "         ^",
    ]


@pytest.mark.parametrize(
    ("template", "value", "text"),
    [
        ("{x}の確率", "low = 1", "low = 1 の確率"),
        ("{x} に沿った", "予測値", "予測値に沿った"),
        ("推定には{x}を用いた", "Firth 法", "推定には Firth 法を用いた"),
        ("値は {x} です", "0.1（補正後）", "値は 0.1（補正後）です"),
        ("「{x}」は {x} です", "体重kg 1年", "「体重kg 1年」は体重kg 1年です"),
        ("残ったのは {x} です", ["重量", "hp"], "残ったのは重量、hp です"),
        ("c({x}) と書きます", ["低", "高"], "c(低, 高) と書きます"),
    ],
)
def test_japanese_is_spaced_and_joined_by_what_fills_a_slot(template, value, text):
    assert Message(template, x=value).render("ja") == text
