"""Choosing the language of a summary, a plot or a report."""

from kaiki.errors import KaikiError
from kaiki.messages import LANGUAGES, default_language


def choose_language(lang: str | None) -> str:
    """`lang` if Kaiki speaks it; the locale's language if it is None."""
    if lang is None:
        return default_language()
    if lang not in LANGUAGES:
        raise KaikiError('There is no language "{lang}". Use one of {known}.', lang=lang, known=LANGUAGES)
    return lang
