"""Random formulas over the columns that `cases` makes."""

from random import Random

NUMBERS = ("x", "z", "u", "k")
FACTORS = ("a", "b", "g", "flag")
SMOOTH = (
    "log(u)", "sqrt(u)", "I(x^2)", "I(x * z)", "exp(z/2)", "log(u, 2)", "log1p(u)", "I(1/u)", "scale(z)",
    "scale(u, scale = FALSE)", "I(x - mean(x))", "I(z/sd(z))", "poly(x, 2)", "poly(u, 3)",
    "poly(z, 2, raw = TRUE)", "ns(x, 3)", "ns(u, df = 2)", "ns(z, knots = c(-0.3, 0.4))", "bs(z, df = 4)",
    "bs(x, degree = 2)", "factor(k)", 'relevel(factor(a), ref = "q")', "d",
)  # fmt: skip
STEPPED = (
    "abs(x)", "pmin(x, 0.5)", "pmax(z, 0)", "I(x > 0)", "I(x > 0 & !flag)", 'I(a == "p" | z < 0)',
    "ifelse(z > 0, x, 0)", 'ifelse(u > 1, "hi", "lo")', "cut(z, 3)", "cut(x, c(-Inf, -0.5, 0.5, Inf))",
    "cut(u, c(0, 1, 100), right = FALSE)", "I(k%%2)",
)  # fmt: skip
# `total` is x + 2z, `within` is nested in `a`, and `one` is constant.
REDUNDANT = ("x + z + total", "total + z + x", "a + within", "within + a", "a/within", "one")
SHAPES = (
    *["{0}"] * 10, *["{0} * {1}"] * 3, "{0}:{1}", "{0} + {0}:{1}", "{0}/{1}", "{1} + {0} %in% {1}",
    "({0} + {1} + {2})^2", "({0} + {1}):{2}", "{0} * {1} - {0}", "{0} * {1} * {2}", "{0}/({1} + {2})",
)  # fmt: skip
WITH_MANY_LEVELS = (
    "id + {}", "{} + id", "{} + id", "id + region + {}", "region + {} + id", "{} + id + by_id",
    "id + id:x + {}",
)  # fmt: skip


def right_side(random: Random, rows: int, many_levels: bool) -> str:
    """Terms that are few enough for the rows, most of the time."""
    if not many_levels and random.random() < 0.04:
        text = random.choice((".", ". - z", ". + x:a", ".^2", "1"))
    else:
        pieces = random.randint(1, 1 if rows < 30 else 2 if rows < 100 or many_levels else 3)
        shapes = SHAPES[:-5] if rows < 60 or rows > 2000 else SHAPES
        text = " + ".join(_piece(random, shapes) for _ in range(pieces))
    if many_levels:
        text = random.choice(WITH_MANY_LEVELS).format(text)
    if text != "1" and random.random() < 0.15:
        text = random.choice(("0 + {}", "{} - 1")).format(text)
    return text


def _piece(random: Random, shapes: tuple[str, ...]) -> str:
    if random.random() < 0.08:
        return random.choice(REDUNDANT)
    atoms: list[str] = []
    while len(atoms) < 3:
        atom = random.choice(random.choices((NUMBERS, FACTORS, SMOOTH, STEPPED), (3, 4, 2.5, 1))[0])
        atoms += [atom] * (atom not in atoms)
    return random.choice(shapes).format(*atoms)
