"""How much each constant in `lrsrr.cleaning.Settings` matters: halve it, and double it."""

import numpy as np

from benchmarks.cleaning import Trial
from benchmarks.common import data_parser, print_table
from benchmarks.real_sets import DEVELOPMENT
from benchmarks.regression_cases import head_poses
from lrsrr import Solver
from lrsrr.cleaning import CleaningProblem, Settings
from lrsrr.datasets import add_occlusions
from lrsrr.rows.sampling import sample_rows

CASES = {
    "philips": "2% shifted",
    "topgear": "20% shifted",
    "mortality": "10% swapped",
    "gasoline": "10% uniform",
    "tecator": "20% shifted",
    "digits": "10% uniform",
    "coil20": "10% uniform",
}
OF_REGIONS = Settings._fields[
    Settings._fields.index("region_odds") : Settings._fields.index("price") + 1
]


def repaired(train, new, settings, image_shape=None):
    problem = CleaningProblem(train, sample_rows(train), image_shape=image_shape, settings=settings)
    return Solver().solve(problem).variables["cleaner"].clean(new)


def cell_errors(trials, settings):
    for name, trial in trials.items():
        X = trial.damaged(CASES[name])
        yield trial.cleaning_score(X, repaired(X[trial.train], X, settings), None)["RMSE"]


def region_errors(faces, settings):
    X = add_occlusions(faces, (24, 24), 8, content="photograph", random_state=0)
    yield np.std(repaired(X[::2], X[1::2], settings, (24, 24)) - faces[1::2])


def main() -> None:
    folder = data_parser(__doc__).parse_args().data
    trials = {name: Trial(DEVELOPMENT[name](folder), seed=0) for name in CASES}
    faces, usual = head_poses(folder)[0][::3], Settings()

    def errors(settings, regions):
        return np.array(
            list(region_errors(faces, settings) if regions else cell_errors(trials, settings))
        )

    reference = {regions: errors(usual, regions) for regions in (False, True)}

    def row(name, value):
        ratios = [
            errors(usual._replace(**{name: type(value)(factor * value)}), name in OF_REGIONS)
            / reference[name in OF_REGIONS]
            for factor in (0.5, 2)
        ]
        return f"`{name}`", f"{value:g}", *(f"{np.median(r):.2f} / {r.max():.2f}" for r in ratios)

    print_table(["Constant", "Value", "Halved", "Doubled"], map(row, usual._fields, usual))


if __name__ == "__main__":
    main()
