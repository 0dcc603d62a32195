"""When a search is near enough, and when it is getting nowhere."""

from dataclasses import dataclass
from math import inf, isnan

import numpy as np

from kaiki.data.table import Array
from kaiki.optimize.objective import Point, Traits

#: A search that needs more evaluations than this is given up.
MAX_EVALUATIONS = 600
#: Below this share of the noise, what a step promises may be lost in the value's rounding error.
LOST_IN_ROUNDING = 1e-9
#: The errors of a rough evaluation, as shares of the rounding scale: in its value, and in a decrement.
_ROUGH_VALUE, ROUGH_DECREMENT = 1e-6, 1e-15

# An exact fit leaves no noise, so this share of the value's rounding scale stands in for it.
_LEAST_NOISE = 1e-10
# The decrements that rounding alone gives: as a share of the value, and of its rounding scale.
_ROUNDED_VALUE, _ROUNDED_SCALE = 1e-15, 1e-21
# Steps in a row: that cut the decrement less than tenfold; that do not halve it; that gain nothing either.
_CRAWLS, _STALLED_STEPS, _HOPELESS_STEPS = 4, 8, 20
_NO_GAIN = 1e-5
_BLOCKED_STEPS = 3
# A step that changes no curvature by more than this share changes no standard error by more than half of it.
_HARMLESS_REACH = 1.8e-6


@dataclass(frozen=True, eq=False)
class Tolerance:
    """A search ends when its next step promises less than `decrement` times the noise in the value.

    That step is still taken, so estimates are far closer. `with_information` asks that the last point
    have the reported information, and `resolution` that no parameter's step be larger than its entry.
    """

    decrement: float
    with_information: bool = False
    resolution: Array | None = None


#: For estimates and standard errors that are reported.
EXACT = Tolerance(1e-17, with_information=True)
#: For a point that only starts another search.
ROUGH = Tolerance(1e-7)


def for_value(count: float) -> Tolerance:
    """For a deviance over `count` rows that is read, though its coefficients are not."""
    return Tolerance(1e-7 / max(count, 1e6))


class Progress:
    """The history of a search, and what it shows. A decrement is the fall in value that a step promises."""

    def __init__(self, traits: Traits, tolerance: Tolerance, start: Point) -> None:
        self.traits, self.tolerance = traits, tolerance
        #: Whether the last point must have a curvature.
        self.needs_information = tolerance.with_information
        self.values: list[float] = []
        self.evaluations = 1
        #: The size of the last value that is known, and whether none has been above the one before.
        self.size, self.has_fallen = traits.rounding_scale, True
        self._known = inf
        self._arrive(start)
        #: The decrement of the last step, and whether that rested on a curvature from its own point.
        self.last_decrement, self.last_was_measured = inf, False
        self.crawls = self.blocked_steps = 0
        self._least_decrement, self._steps_since_least = inf, 0

    def _arrive(self, point: Point) -> None:
        self.values.append(point.value)
        if not isnan(point.value):
            self.has_fallen &= point.value <= self._known + self.rough_error
            self.size, self._known = abs(point.value), point.value
        self.noise = min(self.size, self.traits.most_noise)
        #: The decrement that the tolerance asks for, and the one at which to stop.
        self.asked = self.goal = self.tolerance.decrement * (
            self.noise + _LEAST_NOISE * self.traits.rounding_scale
        )

    def allow_for(self, decrement: float, reach: float) -> None:
        """Stop sooner where a step like this one, but small enough, leaves the information as it is."""
        if self.needs_information and reach > 0:
            self.goal = max(self.asked, decrement * (_HARMLESS_REACH / reach) ** 2)

    @property
    def rough_error(self) -> float:
        """How far off a rough value may be."""
        return _ROUGH_VALUE * (self.size + self.traits.rounding_scale)

    @property
    def is_slow(self) -> bool:
        """Whether convergence is linear, as it is toward an infinite estimate."""
        return self.crawls >= _CRAWLS

    @property
    def is_blocked(self) -> bool:
        """Whether steps keep running into points that are not valid."""
        return self.blocked_steps >= _BLOCKED_STEPS

    @property
    def is_hopeless(self) -> bool:
        """Whether going on would only spend time."""
        return self.evaluations > MAX_EVALUATIONS or self.has_stalled

    @property
    def has_stalled(self) -> bool:
        """Whether many steps have neither cut the decrement nor gained anything."""
        if self._steps_since_least < _HOPELESS_STEPS:
            return False
        return self.values[-_HOPELESS_STEPS] - self.values[-1] < _NO_GAIN * self.noise

    def is_settled(self, step: Array, decrement: float) -> bool:
        """Whether the goal is met, or only rounding error keeps the decrement above it."""
        if (resolution := self.tolerance.resolution) is not None and (np.abs(step) > resolution).any():
            return False
        rounding = _ROUNDED_VALUE * self.size + _ROUNDED_SCALE * self.traits.rounding_scale
        return (
            decrement <= self.goal
            or (self.last_was_measured and 0.9 * self.last_decrement <= decrement <= rounding)
            or (
                self._steps_since_least >= _STALLED_STEPS
                and self._least_decrement / 2 <= decrement <= LOST_IN_ROUNDING * self.noise
            )
        )

    def record(self, start: Point, decrement: float, end: Point) -> None:
        """Take note of a step."""
        if start.curvature:
            self.crawls = self.crawls + 1 if decrement > 0.1 * self.last_decrement else 0
        if decrement < self._least_decrement / 2:
            self._least_decrement, self._steps_since_least = decrement, 0
        self._steps_since_least += 1
        self.last_decrement, self.last_was_measured = decrement, start.curvature is not None
        self._arrive(end)
