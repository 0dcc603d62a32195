"""The commands and their arguments. Nothing heavy is imported here, so that help is instant."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from kaiki import __version__
from kaiki.cli.advice import Advice
from kaiki.cli.parser import ArgumentGroup, Parser, speaking
from kaiki.messages import LANGUAGES, Message, default_language

_SERIES, _SCORED = ("terms", "by", "at", "level"), ("data", "unseen")
#: Each kind of plot, with the options that it takes.
PLOT_OPTIONS: dict[str, tuple[str, ...]] = {
    "fit": ("terms", "residuals"),
    "diagnostics": (),
    "coefficients": ("terms",),
    "means": _SERIES,
    "contrasts": (*_SERIES, "reference", "adjust", "exponentiate"),
    "groups": ("terms",),
    "path": (),
    "roc": _SCORED,
    "calibration": _SCORED,
    "lift": _SCORED,
    "rootogram": (),
}
_READING = ("encoding", "separator", "decimal", "dates", "years_from", "missing", "sheet")
_FORMULAS = Message(
    "Formulas:\n"
    '  "y ~ x"                  ~ stands between what is explained and its predictors.\n'
    '  "y ~ x + g"              + adds a predictor. Text is taken as categories.\n'
    '  "y ~ factor(code)"       factor() takes numbers, such as 1, 2, 3, as categories.\n'
    '  "y ~ x * g"              * also lets the slope of x differ by g.\n'
    '  "y ~ x + (1 | school)"   Each school has a random intercept: a mixed model.\n'
    '  "y ~ x | firm + year"    The fixed effects after | are absorbed.\n'
    "  'y ~ `height (cm)`'      A name with spaces or symbols goes in backticks."
)
_EXAMPLES = {
    "fit": [
        'kaiki fit people.csv "weight ~ height + sex"',
        'kaiki fit exam.xlsx "passed ~ hours" --family binomial --report exam.html',
        'kaiki fit claims.csv "n ~ area + offset(log(years))" --family poisson --check',
        'kaiki fit survey.csv "rating ~ age" --family ordinal --levels rating=low,mid,high',
        'kaiki fit visits.csv "n ~ age + sex" --family negbin --zero "~ age"',
        'kaiki fit pay.csv "pay ~ age * job" --reference job=clerk --effects --at age=30,50',
        'kaiki fit trial.csv "yield ~ dose * sex" --contrasts dose --by sex -o contrasts.docx',
        'kaiki fit pupils.csv "score ~ hours + (1 | school)" --where "age >= 12" --validate',
        'kaiki fit panel.csv "pay ~ hours | firm + year" --cluster firm --cluster year',
        'kaiki fit "logs/*.parquet" "click ~ ad" --family binomial --stream --save model.json',
    ],
    "compare": [
        'kaiki compare people.csv "weight ~ height" "weight ~ height + sex"',
        'kaiki compare exam.csv "passed ~ 1" "passed ~ hours" --family binomial --json',
    ],
    "table": [
        'kaiki table births.csv "low ~ age + smoke" --family binomial --crude -o table2.docx',
        'kaiki table pay.csv "pay ~ age" "pay ~ age + job" --drop job --digits 2 -o models.xlsx',
    ],
    "describe": [
        "kaiki describe births.csv --by smoke -o table1.docx",
        'kaiki describe births.csv age race --labels "age=Age in years"',
    ],
    "pool": [
        'kaiki pool imputed1.csv imputed2.csv imputed3.csv "pay ~ age + job"',
        'kaiki pool "imputed*.csv" "low ~ age" --family binomial --exponentiate -o pooled.docx',
    ],
    "score": [
        "kaiki score model.json test.csv",
        "kaiki score model.json test.csv --unseen average -o scores.xlsx",
    ],
    "predict": [
        "kaiki predict model.json new.csv",
        "kaiki predict model.json new.xlsx --interval confidence -o predictions.csv --bom",
    ],
    "inspect": ["kaiki inspect people.csv", "kaiki inspect survey.xlsx --sheet 2 --json"],
}


def chosen_language(argv: Sequence[str]) -> str:
    """The language, found before parsing so that help and the parser's complaints are in it too."""
    words = [part for word in argv for part in word.split("=", 1)]
    asked = [value for flag, value in pairwise(words) if flag == "--lang" and value in LANGUAGES]
    return asked[-1] if asked else default_language()


def parse(argv: Sequence[str], lang: str) -> Namespace:
    """The arguments, with `argv` and `advice` among them. Help is printed here, and ends with SystemExit."""
    purpose = Message("Regression models, from a file and an R formula.")
    top = Parser(lang, purpose, [examples[0] for examples in _EXAMPLES.values()], _FORMULAS, prog="kaiki")
    title = Message("Commands").render(lang)
    commands = top.add_subparsers(title=title, dest="command", metavar="COMMAND", required=True, prog="kaiki")
    _general(top).switch("--version", Message("Show the version."), "version", version=f"kaiki {__version__}")
    parsers = {name: _command(commands, name, lang) for name in _EXAMPLES}
    with speaking(lang):
        arguments, leftover = top.parse_known_args(argv or ["--help"])
    parser = parsers[arguments.command]
    if leftover:
        parser.refuse_leftover(leftover[0])
    if not 0 < getattr(arguments, "level", 0.95) < 1:
        parser.refuse(
            Message("--level must be between 0 and 1, such as 0.95, not {value}.", value=arguments.level)
        )
    arguments.argv = list(argv)
    arguments.advice = Advice(parsers, [flag for own in parsers.values() for flag in own.flags], _READING)
    return arguments


class _Command(NamedTuple):
    purpose: Message
    usage: str
    sections: Sequence[Callable[[Parser], object]]


def _command(commands: Any, name: str, lang: str) -> Parser:
    purpose, usage, sections = {
        "fit": _Command(
            Message("Fit a model and print its summary."),
            "DATA FORMULA",
            (_one_formula, _model, _penalty, _results, _comparisons, _validation, _files),
        ),
        "compare": _Command(
            Message("Fit several formulas and test each against the one before."),
            "DATA FORMULA FORMULA...",
            (_formulas, _model, _table_file),
        ),
        "table": _Command(
            Message("Make a paper's table of models, as text or for Word or Excel."),
            "DATA FORMULA...",
            (_table_formulas, _model, _model_table),
        ),
        "describe": _Command(
            Message("Make a paper's first table: counts, means and medians by group."),
            "DATA [COLUMN...]",
            (_describing,),
        ),
        "pool": _Command(
            Message("Fit each imputed data set, and combine the fits by Rubin's rules."),
            "DATA... FORMULA",
            (_imputed, _model, _pooled_results),
        ),
        "score": _Command(
            Message("Score how well a saved model predicts the responses of new data."),
            "MODEL DATA",
            (_scoring, _table_file),
        ),
        "predict": _Command(
            Message("Print new data as CSV, with a saved model's predictions."), "MODEL DATA", (_predicting,)
        ),
        "inspect": _Command(Message("Show each column's type, missing count and levels."), "DATA", (_data,)),
    }[name]
    parser: Parser = commands.add_parser(
        name,
        help=purpose.render(lang),
        usage=f"kaiki {name} {usage} [OPTIONS]",
        lang=lang,
        purpose=purpose,
        examples=_EXAMPLES[name],
        guide=_FORMULAS if "FORMULA" in usage else None,
    )
    for add in (*sections, _reading):
        add(parser)
    general = _general(parser)
    if name not in ("predict", "table"):
        general.switch("--json", Message("Print strict JSON in place of text."))
    return parser


def _general(parser: Parser) -> ArgumentGroup:
    section = ArgumentGroup(parser, Message("General options"))
    section.switch("-h --help", Message("Show this help."), "help")
    section.option("--lang", "en|ja", Message("The language. By default, the locale's."), choices=LANGUAGES)
    return section


def _data(parser: Parser, *, after_model: bool = False) -> ArgumentGroup:
    section = ArgumentGroup(parser, Message("Arguments"))
    if after_model:
        section.option("model", "MODEL", Message("A file that kaiki fit --save wrote."))
    section.option("data", "DATA", Message("A file, a glob in quotes, or - for standard input."))
    return section


def _one_formula(parser: Parser) -> None:
    _formula(_data(parser))


def _formula(section: ArgumentGroup) -> None:
    section.option("formula", "FORMULA", Message('An R formula in quotes, such as "y ~ x + g".'))


def _imputed(parser: Parser) -> None:
    section = ArgumentGroup(parser, Message("Arguments"))
    section.option(
        "files", "DATA", Message("A file for each imputed data set, or a glob in quotes."), nargs="+"
    )
    _formula(section)


def _formulas(parser: Parser) -> None:
    _data(parser).option("formulas", "FORMULA", Message("Two or more formulas, each in quotes."), nargs="+")


def _model(parser: Parser) -> None:
    section = ArgumentGroup(parser, Message("The model to fit"))
    option = section.option
    option(
        "--family",
        "NAME",
        Message(
            "gaussian (default), binomial, poisson, negbin, gamma,\n"
            "inverse_gaussian, quasibinomial, quasipoisson, tweedie,\n"
            "ordinal, multinomial."
        ),
    )
    option(
        "--link",
        "NAME",
        Message("identity, log, logit, probit, cloglog, cauchit,\ninverse, inverse_squared, sqrt."),
    )
    option("--power", "P", Message("The variance power of the tweedie family."), type=float)
    option("--theta", "T", Message("Fix the theta of the negbin family."), type=float)
    option("--event", "VALUE", Message("The value of a two-valued response that counts as 1."))
    option("--zero", "FORMULA", Message('Counts with extra zeros, and their terms: "~ age".'))
    option("--hurdle", "FORMULA", Message("Model whether a count is above 0 with these terms."))
    _levels(section)
    option(
        "--reference",
        "COL=LEVEL",
        Message("A factor's baseline, which --contrasts compares with.\nMay be repeated."),
        action="append",
        default=[],
    )
    option("--where", "CONDITION", Message("Fit only these rows: \"age >= 20 & sex == 'f'\"."))
    option("--weights", "COL", Message("Prior weights: precision, or a proportion's trials."))
    _frequency(section)
    option(
        "--method",
        "ml|reml|firth",
        Message(
            "firth keeps estimates finite under separation.\n"
            "A linear mixed model uses reml unless this says ml."
        ),
        choices=("ml", "reml", "firth"),
    )
    option(
        "--vcov",
        "KIND",
        Message("model (default), HC0 to HC3 for robust errors, or HAC\nfor a time series."),
        default="model",
    )
    option("--time", "COL", Message("With --vcov HAC, the column that orders the rows."))
    option("--lags", "N", Message("With --vcov HAC, how many rows apart errors correlate."), type=int)
    option(
        "--cluster",
        "COL",
        Message("Groups of rows that are not independent. Give one or two."),
        action="append",
    )
    _stream(section)


def _penalty(parser: Parser) -> None:
    section = ArgumentGroup(parser, Message("A penalty (--folds and --seed also apply to its choice)"))
    option = section.option
    option("--penalty", "lasso|ridge", Message("Shrink the coefficients."), choices=("lasso", "ridge"))
    option("--l1-ratio", "R", Message("An elastic net, from 0 (ridge) to 1 (the lasso)."), type=float)
    help = Message("The penalty's strength. Repeat it to choose among several.")
    option("--strength", "S", help, type=float, action="append")
    option(
        "--rule",
        "min|1se",
        Message("How cross-validation chooses. The default is min."),
        choices=("min", "1se"),
    )
    option("--keep", "TERM", Message("Leave this term unpenalized. May be repeated."), action="append")
    section.switch("--path", Message("Give each strength that was tried, with its score."))
    ArgumentGroup(parser, Message("Selection of terms")).option(
        "--step",
        "aic|bic",
        Message("Drop and restore terms stepwise. The default is aic."),
        nargs="?",
        const="aic",
        choices=("aic", "bic"),
    )


def _levels(section: ArgumentGroup) -> None:
    help = Message("A column's values in their order. May be repeated.")
    section.option("--levels", "COL=A,B", help, action="append", default=[])


def _frequency(section: ArgumentGroup) -> None:
    section.option("--frequency", "COL", Message("How many times each row counts."))


def _stream(section: ArgumentGroup) -> None:
    section.switch("--stream", Message("Read in batches, even if the data fits in memory."))


def _results(parser: Parser) -> None:
    section = ArgumentGroup(parser, Message("More results"))
    option, switch = section.option, section.switch
    _intervals(section)
    option(
        "--anova",
        "1|2|3",
        Message("Test each term. The default type is 2."),
        nargs="?",
        const="2",
        choices=("1", "2", "3"),
    )
    _test(section)
    switch("--standardize", Message("Give standardized coefficients."))
    switch("--variances", Message("Give the random effects' standard deviations."))
    switch("--group-effects", Message("Give each group's random or absorbed effect."))
    switch("--design", Message("Give the model matrix of the rows used."))
    switch("--augment", Message("Give each row's fitted value, residual and influence."))
    switch("--vif", Message("Give variance inflation factors."))
    switch("--check", Message("Check the model against its data."))
    switch("--explain", Message("Say what the numbers mean, and show the working."))


def _test(section: ArgumentGroup) -> None:
    help = Message('A Wald test, such as "x = 1". Repeat for a joint test.')
    section.option("--test", "HYPOTHESIS", help, action="append")


def _comparisons(parser: Parser) -> None:
    section = ArgumentGroup(parser, Message("Means, contrasts and effects (repeat a flag for more columns)"))
    option, repeated = section.option, partial(section.option, action="append")
    repeated("--means", "COL", Message("Give the adjusted mean of each level of this column."))
    repeated("--contrasts", "COL", Message("Compare those means: all pairs, or each with --reference."))
    option(
        "--adjust",
        "METHOD",
        Message("tukey (default for pairs), dunnett (with --reference),\nholm, bonferroni, none."),
        choices=("tukey", "dunnett", "holm", "bonferroni", "none"),
    )
    section.switch("--effects", Message("Give average marginal effects."))
    repeated("--terms", "COL", Message("Only this column, in the effects and the plot."))
    section.switch("--ratio", Message("Give effects as ratios, not differences."))
    repeated("--by", "COL", Message("Give them within each group of this column."))
    repeated("--at", "COL=A,B", Message("Hold a column at these values."), default=[])


def _validation(parser: Parser) -> None:
    section = ArgumentGroup(parser, Message("How well it predicts"))
    option = section.option
    option("--score", "FILE", Message("Score the predictions for the rows of another file."))
    _new_rows(section)
    section.switch("--validate", Message("Score the predictions by cross-validation."))
    option("--folds", "N|COL", Message("How many folds (default 10), or the column that names them."))
    option("--group", "COL", Message("Keep the rows of each group in one fold."))
    option("--seed", "N", Message("The same seed gives the same folds. The default is 0."), type=int)


def _new_rows(section: ArgumentGroup) -> None:
    section.option(
        "--unseen",
        "HOW",
        Message(
            "For a new level: refuse (default), nan for no prediction,\n"
            "or average for the average of the known levels."
        ),
        choices=("refuse", "nan", "average"),
    )
    section.switch("--no-groups", Message("Predict without the groups' own effects."))


def _scoring(parser: Parser) -> None:
    _data(parser, after_model=True)
    section = ArgumentGroup(parser, Message("What to predict"))
    _new_rows(section)
    _stream(section)


def _pooled_results(parser: Parser) -> None:
    section = ArgumentGroup(parser, Message("More results"))
    for add in (_level, _exponentiate, _test):
        add(section)
    parser.set_defaults(ci="wald")
    _save(_table_file(parser))


def _intervals(section: ArgumentGroup) -> None:
    _level(section)
    section.option(
        "--ci",
        "wald|profile",
        Message("The kind of the coefficients' intervals."),
        choices=("wald", "profile"),
        default="wald",
    )
    _exponentiate(section)


def _exponentiate(section: ArgumentGroup) -> None:
    section.switch("--exponentiate", Message("Give exp(coefficient): odds, risk or rate ratios."))


def _table_formulas(parser: Parser) -> None:
    _data(parser).option("formulas", "FORMULA", Message("A formula in quotes for each model."), nargs="+")


def _model_table(parser: Parser) -> None:
    section = ArgumentGroup(parser, Message("The table"))
    option, switch = section.option, section.switch
    switch("--crude", Message("Give crude and adjusted estimates, as ratios if possible."))
    _intervals(section)
    switch("--coefficients", Message("With --crude, give coefficients and not ratios."))
    option("--names", "TEXT", Message("A model's heading. Give one for each formula."), action="append")
    option("--keep", "TERM", Message("Show only this term. May be repeated."), action="append")
    option("--drop", "TERM", Message("Leave this term out of the table. May be repeated."), action="append")
    option(
        "--stars", "yes|no|P,P", Message("Stars, or their p-values: 0.1,0.05,0.01."), nargs="?", const="yes"
    )
    _paper(section)


def _describing(parser: Parser) -> None:
    _data(parser).option(
        "columns", "COLUMN", Message("The columns to describe, if not all."), nargs="*", default=[]
    )
    section = ArgumentGroup(parser, Message("The table"))
    section.option("--by", "COL", Message("Describe each group of this column too."))
    for add in (_levels, _frequency, _stream, _paper):
        add(section)


def _paper(section: ArgumentGroup) -> None:
    option = section.option
    option(
        "--labels",
        "COL=TEXT",
        Message("Text to show for a name. May be repeated."),
        action="append",
        default=[],
    )
    option("--digits", "N", Message("The number of decimals."), type=int)
    option("-o --output", "FILE", Message("The table as .docx, .xlsx, .html, .tex, .md, .csv or .txt."))


def _table_file(parser: Parser) -> ArgumentGroup:
    section = ArgumentGroup(parser, Message("Files to write"))
    _paper(section)
    return section


def _save(section: ArgumentGroup) -> None:
    section.option("--save", "MODEL", Message("The model as JSON, for kaiki predict."))


def _files(parser: Parser) -> None:
    section = _table_file(parser)
    option = section.option
    _save(section)
    option("--report", "HTML", Message("A report in one HTML file."))
    option("--plot", "PNG", Message("A plot as .png, .svg or .pdf."))
    option(
        "--plot-kind",
        "KIND",
        Message(
            "fit (default), diagnostics, coefficients, means,\n"
            "contrasts, groups, path, roc, calibration, lift, rootogram."
        ),
        choices=list(PLOT_OPTIONS),
    )
    section.switch("--residuals", Message("Draw the residuals in the plot of the fit."))


def _predicting(parser: Parser) -> None:
    _data(parser, after_model=True)
    section = ArgumentGroup(parser, Message("What to predict"))
    option = section.option
    option(
        "--interval",
        "KIND",
        Message("confidence for the mean, prediction for a new row."),
        choices=("confidence", "prediction"),
    )
    _level(section)
    option(
        "--scale",
        "SCALE",
        Message("response (default), link, or class for the likeliest\ncategory alone."),
        choices=("response", "link", "class"),
        default="response",
    )
    _new_rows(section)
    option("-o --output", "FILE", Message("Write a .csv, .tsv, .xlsx or .parquet file."))
    section.switch("--bom", Message("Mark the CSV as UTF-8, which Excel needs."))


def _level(section: ArgumentGroup) -> None:
    section.option(
        "--level", "P", Message("The confidence level. The default is 0.95."), type=float, default=0.95
    )


def _reading(parser: Parser) -> None:
    option = ArgumentGroup(parser, Message("Reading (worked out from the file if not given)")).option
    option("--encoding", "NAME", Message("Such as utf-8, cp932 or cp1252."))
    option("--separator", "CHAR", Message('Such as "," or ";" or tab.'))
    option("--decimal", "CHAR", Message('"." or ",".'))
    option("--dates", "dmy|mdy|ymd", Message("The order of a date such as 01/02/2024."))
    option("--years-from", "YEAR", Message("The earliest year that two digits can mean."), type=int)
    option("--missing", "MARK", Message("A mark of a missing cell. May be repeated."), action="append")
    option("--sheet", "SHEET", Message("A sheet's name, or its position from 1."))
