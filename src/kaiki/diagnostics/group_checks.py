"""Checks of the groups: whether their random effects look normal, and whether absorbed ones have room."""

from typing import NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.design.design import INTERCEPT
from kaiki.design.groupings import Grouping
from kaiki.diagnostics.diagnosis import Diagnosis
from kaiki.diagnostics.normality import LEAST_VALUES, Normality, power_sums
from kaiki.diagnostics.registry import CheckList
from kaiki.diagnostics.verdict import ALPHA, Verdict, p_text, rounded
from kaiki.inference.distributions import two_sided_p
from kaiki.messages import Message

CHECKS = CheckList()

_LEAST_GROUPS = 5
_OUTLYING = 4.0
# The share of an effect's variance that its rows reveal. Of few events, a prediction is far from normal.
_REVEALED_BY_EVENTS, _REVEALED_AT_ALL = 0.7, 1e-3
_TRIALS_FOR_AN_EFFECT = 10


class _Predicted(NamedTuple):
    """One random effect in some of its grouping's groups, each over its own standard deviation."""

    grouping: Grouping
    term: str
    groups: Array
    scores: Array

    @property
    def name(self) -> Message:
        if self.term == INTERCEPT:
            return Message("the intercepts of {group}", group=self.grouping.label)
        return Message("the slopes of {name} in {group}", name=self.term, group=self.grouping.label)


def _predicted(diagnosis: Diagnosis, least: int) -> list[_Predicted]:
    """A predicted effect is shrunk, so its variance is G less what remains unknown of it."""
    model, found = diagnosis.model, []
    if not (model.is_mixed and model.groups and (effects := model.equation.effects)):
        return []
    layout, needed = effects.layout, 0 if diagnosis.likelihood.is_normal else _REVEALED_BY_EVENTS
    parts = layout.parts(effects.values), layout.parts(model.lazy["effect_errors"])
    for grouping, covariance, *own in zip(layout.groupings, model.groups.covariances, *parts, strict=True):
        for term, variance, values, errors in zip(grouping.effects, covariance.diagonal(), *own, strict=True):
            revealed = 1 - errors**2 / variance if variance > 0 else 0 * errors
            groups = np.flatnonzero(revealed > _REVEALED_AT_ALL)
            if len(groups) >= least and np.median(revealed) > needed:
                scores = values[groups] / np.sqrt(variance * revealed[groups])
                found.append(_Predicted(grouping, term, groups, scores))
    return found


def _farthest(effect: _Predicted) -> tuple[float, float, int]:
    """Grubbs's test: p, the farthest score's distance from the others in their deviations, and its group."""
    scores, count = effect.scores, len(effect.scores)
    place = int(np.abs(scores - scores.mean()).argmax())
    others = np.delete(scores, place)
    distance = (scores[place] - others.mean()) / others.std(ddof=1)
    p = count * two_sided_p(distance * np.sqrt(1 - 1 / count), count - 2)
    return float(p), float(distance), int(effect.groups[place])


@CHECKS.add("outlying_group", Message("An outlying group"), Message("No outlying group"))
def outlying_group(diagnosis: Diagnosis, _: None) -> Verdict | None:
    """One group that is far from the rest inflates the variance between them all."""
    effects = [own for own in _predicted(diagnosis, _LEAST_GROUPS) if np.ptp(own.scores) > 0]
    if not effects:
        return None
    (p, distance, group), effect = min(((_farthest(own), own) for own in effects), key=lambda own: own[0][0])
    p = min(p * len(effects), 1.0)
    evidence = Message(
        'Among {effects}, that of "{level}" lies {distance} standard deviations from the others ({p}).',
        effects=effect.name,
        level=effect.grouping.names[group],
        distance=rounded(abs(distance), 2),
        p=p_text(p, len(effect.scores) * len(effects)),
    )
    remedy = Message(
        "Look for a mistake in that group, or for a predictor that sets it apart. If it is right, keep it, "
        "and report the fit without it too."
    )
    measures = {"max_group_distance": abs(distance), "outlying_group_p": p}
    return Verdict.tested(evidence, remedy if p < ALPHA and abs(distance) > _OUTLYING else None, measures, p)


@CHECKS.add(
    "non_normal_effects", Message("Non-normal group effects"), Message("No skew or heavy tails in the groups")
)
def non_normal_effects(diagnosis: Diagnosis, _: None) -> Verdict | None:
    """As for residuals, in each random effect."""
    effects = _predicted(diagnosis, LEAST_VALUES)
    tests, results = 2 * len(effects), []
    for own in effects:
        if shape := Normality.of(power_sums(own.scores, np.ones(len(own.scores))), len(own.scores), tests):
            results.append((shape, own))
    if not results:
        return None
    worst, effect = min(results, key=lambda own: (not own[0].is_faulty, own[0].p))
    evidence = Message(
        "Among {effects}, the skewness is {skewness} and the excess kurtosis {kurtosis}, where a normal "
        "distribution has 0 for both ({p}).",
        effects=effect.name,
        p=p_text(worst.p, tests),
        **worst.shown,
    )
    remedy = Message(
        "The coefficients suffer little, but the variance and the predictions for new groups are in doubt. "
        "Look at group_effects() for a missing predictor that is constant within the groups."
    )
    measures = {"effects_skewness": worst.skewness, "effects_kurtosis": worst.kurtosis, "effects_p": worst.p}
    return Verdict.tested(evidence, remedy if worst.is_faulty else None, measures, worst.p)


@CHECKS.add("small_groups", Message("Groups too small to absorb"), Message("Groups large enough to absorb"))
def small_groups(diagnosis: Diagnosis, _: None) -> Verdict | None:
    """The incidental parameter problem. With T trials to an effect, log odds are too large by about 1/T."""
    model = diagnosis.model
    if not (model.groups and model.design.absorbs and diagnosis.likelihood.models_events and model.df_model):
        return None
    each = max(diagnosis.totals.weight, diagnosis.totals.count) / model.groups.absorbed_rank
    evidence = Message(
        "There are {each} trials for each absorbed effect, where {least} is the least that is advisable.",
        each=rounded(each),
        least=_TRIALS_FOR_AN_EFFECT,
    )
    remedy = Message(
        "The coefficients tend to be too far from 0, however many groups there are. Use random effects, "
        "as in "
        "(1 | {group}), or a linear model.",
        group=model.design.groupings[0].label,
    )
    return Verdict(evidence, remedy if each < _TRIALS_FOR_AN_EFFECT else None, {"trials_per_effect": each})
