"""`pool`: one model from fits on imputed data sets."""

from collections.abc import Iterable

from kaiki.api.model import Model
from kaiki.data.threads import Arithmetic
from kaiki.errors import KaikiError
from kaiki.inference.pooling import pooled


@Arithmetic()
def pool(fits: Iterable[Model]) -> Model:
    """One model by Rubin's rules, with Barnard–Rubin degrees of freedom for each coefficient.

    Args:
        fits: The same model, fitted on each imputed data set. Loaded models will do.
    """
    models = list(fits) if isinstance(fits, Iterable) else []
    if len(models) < 2 or not all(isinstance(fit, Model) for fit in models):
        raise KaikiError("pool() needs a list of two or more fits, one for each imputed data set.")
    model = Model(pooled([fit.estimates for fit in models]), models[0]._pandas)
    model._inputs = [path for fit in models for path in fit._inputs]
    return model
