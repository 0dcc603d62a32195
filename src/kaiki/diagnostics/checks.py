"""Checks of a model against its data."""

from kaiki.inference.records import Study
from kaiki.messages import Message
from kaiki.notes import Note


def free_notes(study: Study) -> list[Note]:
    """Advice that needs no pass over the rows."""
    model = study.estimates
    if model.pairing.family.name == "poisson" and model.df_residual >= 10 and model.pearson > 2 * model.df_residual:
        message = Message(
            'The counts vary {ratio} times as much as the Poisson family allows. Use family="quasipoisson" or "negbin".',
            ratio=round(model.pearson / model.df_residual, 1),
        )
        return [Note("overdispersion", message)]
    return []
