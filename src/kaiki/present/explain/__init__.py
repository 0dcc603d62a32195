"""What a fit's numbers mean in plain sentences, and the working behind them."""

from kaiki.inference.records import Study
from kaiki.language import choose_language
from kaiki.messages import Message
from kaiki.present.document import Heading, Part
from kaiki.present.explain import glm_working, linear_working
from kaiki.present.explain.equation import equation_parts
from kaiki.present.explain.meaning import meaning_parts
from kaiki.present.explain.overall import overall_parts
from kaiki.present.printed import Printed
from kaiki.present.summary import note_parts, warning_parts


class Explanation(Printed):
    """A fit in words."""


def explain(study: Study, lang: str | None = None) -> Explanation:
    """The equation, each variable in the user's own names and units, and the working."""
    lang, model = choose_language(lang), study.estimates
    parts = [
        Heading(Message("Findings"), 1),
        *warning_parts(model),
        *finding_parts(study),
        *note_parts(model),
    ]
    if working := working_parts(study):
        parts += [Heading(Message("The working"), 1), *working]
    return Explanation.of(parts, lang)


def finding_parts(study: Study) -> list[Part]:
    """What the fit says."""
    return [*equation_parts(study), *meaning_parts(study), *overall_parts(study.estimates)]


def working_parts(study: Study) -> list[Part]:
    """How it was calculated, with this data's numbers."""
    working = linear_working if study.estimates.pairing.is_linear else glm_working
    return list(working.steps(study))
