"""Fits each problem in a folder with statsmodels' defaults, in any Python that has it. See accuracy.py."""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import statsmodels.api as sm


def default_fit(folder: Path, task: dict) -> dict | None:
    """None if the fit raises."""
    cells = np.fromfile(folder / task["file"]).reshape(task["rows"], -1)
    (y, weights, offset), x = cells[:, :3].T, cells[:, 3:]
    links = sm.families.links
    link = {"logit": links.Logit, "cloglog": links.CLogLog, "log": links.Log, "inverse": links.InversePower}
    try:
        if task["family"] == "negbin":
            *coef, alpha = sm.NegativeBinomial(y, x).fit(disp=0).params
            return {"coef": coef, "theta": 1 / alpha}
        if task["family"] == "lm":
            fit = sm.OLS(y, x).fit()
        else:
            family = getattr(sm.families, task["family"].title())(link.get(task["link"], links.Identity)())
            fit = sm.GLM(y, x, family, offset=offset, var_weights=weights).fit()
        return {"coef": list(fit.params), "se": list(fit.bse), "theta": np.inf}
    except (ValueError, np.linalg.LinAlgError):
        return None


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1])
    answers = [default_fit(folder, task) for task in json.loads((folder / "tasks.json").read_text())]
    print(json.dumps({"version": sm.__version__, "answers": answers}))
