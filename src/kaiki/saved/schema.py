"""The keys of format version 2. docs/saved-models.md says what each means.

Every later release must open these files, so a change here needs a new version and a migration.
"""

from typing import Any, NotRequired, TypeAlias, TypedDict

FORMAT = "kaiki-model"
VERSION = 2

#: Strict JSON has no NaN or infinity, so those are the strings "nan", "inf" and "-inf".
Number: TypeAlias = float | str
Vector: TypeAlias = list[Number]
Matrix: TypeAlias = list[Vector]


class FamilyRecord(TypedDict):
    name: str
    own: bool
    theta: NotRequired[Number]
    power: NotRequired[Number]
    categories: NotRequired[list[Any]]
    zero: NotRequired[str]
    hurdle: NotRequired[str]


class LinkRecord(TypedDict):
    name: str
    own: bool


class CoefficientsRecord(TypedDict):
    names: list[str]
    estimates: Vector
    errors: Vector


class NumbersRecord(TypedDict):
    nobs: Number
    rank: Number
    deviance: Number
    null_deviance: Number
    pearson: Number
    dispersion: Number
    loglik: Number
    theta_se: Number
    wald_overall: Number
    residual_quartiles: Vector | None


class SpecRecord(TypedDict):
    method: str
    vcov: str
    weights: str | None
    frequency: str | None
    cluster: str | None
    theta_estimated: bool
    where: NotRequired[str]
    second_cluster: NotRequired[str]
    time: NotRequired[str]
    lags: NotRequired[int]


class DataRecord(TypedDict):
    input_rows: int
    rows: int
    clusters: int | None
    outcomes: list[str] | None
    pandas: bool
    ranges: NotRequired[dict[str, list[float]]]


class SentenceRecord(TypedDict):
    sentence: str
    #: Text, numbers, other sentences, or lists of those.
    values: dict[str, Any]


class NoteRecord(SentenceRecord):
    code: str
    warning: bool


class LevelsRecord(TypedDict):
    labels: list[Any]
    type: str
    open_baseline: bool


class VariableRecord(TypedDict):
    text: str
    width: int
    levels: LevelsRecord | None


class TermRecord(TypedDict):
    variables: list[int]
    contrasted: list[int]


class PartRecord(TypedDict):
    """The columns of one formula."""

    terms: list[TermRecord]
    intercept: bool
    offsets: list[str]
    shift: Vector | None


class DesignRecord(TypedDict):
    response: str | None
    variables: list[VariableRecord]
    kinds: list[Any]
    learned: dict[str, Any]
    parts: list[PartRecord]


class DirectionRecord(TypedDict):
    vector: Vector
    noise: float
    least: float


class EquationRecord(TypedDict):
    centred: Vector
    shown: list[int]
    shown_as: Vector
    limits: list[DirectionRecord]
    undetermined: DirectionRecord | None


class CovarianceRecord(TypedDict):
    factor: Matrix
    diagonal: Vector | None
    core: Matrix | None
    partial: bool
    noise: Vector | None


class ImputationsRecord(TypedDict):
    count: int
    complete_df: Number
    between: CovarianceRecord


class GroupingRecord(TypedDict):
    factors: list[VariableRecord]
    terms: list[PartRecord]
    place: int
    cells: list[int] | None
    #: By effect and then by group.
    effects: Vector
    errors: Vector


class GroupsRecord(TypedDict):
    groupings: list[GroupingRecord]
    absorbed_rank: int
    within_r_squared: Number
    covariances: list[Matrix]
    ranks: list[list[int]]
    parameters: int
    row_variance: Number
    satterthwaite: list[Matrix] | None


class PenaltyRecord(TypedDict):
    #: The arguments of `ElasticNet`.
    arguments: dict[str, Any]
    strength: float
    strengths: Vector
    nonzero: list[int]
    cv_deviance: Vector
    cv_error: Vector
    folds: int


class ModelRecord(TypedDict):
    """All of a file but its `format`, `version` and `checksum`."""

    formula: str
    family: FamilyRecord
    link: LinkRecord
    coefficients: CoefficientsRecord
    numbers: NumbersRecord
    spec: SpecRecord
    data: DataRecord
    notes: list[NoteRecord]
    design: DesignRecord
    equation: EquationRecord
    covariance: CovarianceRecord | None
    imputations: NotRequired[ImputationsRecord]
    groups: NotRequired[GroupsRecord]
    penalty: NotRequired[PenaltyRecord]
