"""Compare Kaiki with R on random formulas, data and families: python -m validation.against_r --help."""

import argparse
import os
import traceback
import warnings
from collections import Counter

from validation.cases import Case, make_case
from validation.judge import UNRESOLVED, Verdict, judge
from validation.r_answers import Reference


def main() -> int:
    """Exits with 1 if any case is unresolved."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", metavar="ID", help="rerun these cases in detail, such as 1-207")
    parser.add_argument("--rscript", default=os.environ.get("KAIKI_RSCRIPT"), help="or set KAIKI_RSCRIPT")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    reference, tally, compared = Reference(options.rscript), Counter(), Counter()
    for name in options.only or (f"{options.seed}-{number}" for number in range(options.count)):
        verdict = _run(make_case(*map(int, name.split("-"))), reference, detail=bool(options.only))
        tally[verdict.label] += 1
        compared += verdict.compared
    print("\n| outcome | cases |\n|---|--:|")
    for label, count in tally.most_common():
        print(f"| {label} | {count} |")
    print("\nCompared:", ", ".join(f"{key} {count}" for key, count in sorted(compared.items())))
    return int(UNRESOLVED in tally)


def _run(case: Case, reference: Reference, detail: bool) -> Verdict:
    answer, problem_file = reference.answer(case)
    try:
        verdict = judge(case, answer, problem_file)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        text = traceback.format_exc() if detail else f"{error!r} at {place.filename}:{place.lineno}"
        verdict = Verdict(UNRESOLVED, [f"exception: {text}"])
    if detail:
        print(case, *verdict.details, verdict.label, sep="\n    ")
        print(f"    data: {problem_file.with_suffix('.csv')}")
        print(f"    R's results: {problem_file.with_suffix('.json')}")
    elif verdict.label == UNRESOLVED:
        others = " ".join(text.partition(":")[0] for text in verdict.details[1:])
        print(f"{case}\n    {verdict.details[0][:300]}" + f"; also {others}" * bool(others), flush=True)
    return verdict


if __name__ == "__main__":
    raise SystemExit(main())
