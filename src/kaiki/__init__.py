"""Kaiki: linear regression and generalized linear models from R formulas."""

from kaiki.errors import KaikiError, KaikiWarning

__all__ = ["KaikiError", "KaikiWarning"]
