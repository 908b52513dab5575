"""How well CellCleaner and its peers undo seeded damage to real data, and spare clean data.

Each method learns from three quarters of the damaged rows and is scored on the other quarter.
"""

import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics import f1_score, root_mean_squared_error
from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit, StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import lrsrr
from benchmarks import cleaning_peers as peers
from benchmarks.common import data_parser, print_table
from benchmarks.real_sets import ASIDE, DEVELOPMENT, RealSet
from benchmarks.regression_cases import ridge
from lrsrr.datasets import add_spikes, drop_cells

Score = dict[str, float]  # By the name of the measure.
Scores = dict[str, dict[str, Score]]  # By condition, then by set.


def shift_cells(X, fraction, random_state):
    """Move cells up or down by 3 to 6 deviations of their own column."""
    deviation = np.nanstd(X, axis=0)
    varying = deviation > 0
    # add_spikes has one unit for all columns, so it gets them standardised.
    before = X[:, varying] / deviation[varying]
    after = add_spikes(before, fraction, height=(3, 6), random_state=random_state)
    X = X.copy()
    X[:, varying] += (after - before) * deviation[varying]
    return X


def swap_cells(X, fraction, random_state):
    """Exchange cells within each column, so that only the rest of the row can expose them."""
    X, rng = X.copy(), np.random.default_rng(random_state)
    for column in X.T:
        known = np.flatnonzero(~np.isnan(column))
        rows = rng.choice(known, 2 * round(fraction * len(known) / 2), replace=False)
        column[rows] = column[rows[::-1]]
    return X


def uniform_cells(X, fraction, random_state):
    """Replace cells by values from anywhere in their column's range."""
    rng = np.random.default_rng(random_state)
    values = rng.uniform(np.nanmin(X, axis=0), np.nanmax(X, axis=0), X.shape)
    return np.where(rng.random(X.shape) < fraction, values, X)


CONDITIONS = {
    "clean": lambda X, random_state: X,
    "2% shifted": partial(shift_cells, fraction=0.02),
    "20% shifted": partial(shift_cells, fraction=0.2),
    "10% swapped": partial(swap_cells, fraction=0.1),
    "10% uniform": partial(uniform_cells, fraction=0.1),
    "20% missing": partial(drop_cells, fraction=0.2),
}


class Trial:
    """One split of one set, and the measures on its test rows."""

    def __init__(self, data: RealSet, seed: int):
        self.data, self.seed = data, seed
        if data.groups is not None:
            splitter = GroupShuffleSplit
        else:
            splitter = ShuffleSplit if data.labels is None else StratifiedShuffleSplit
        splits = splitter(1, test_size=0.25, random_state=seed)
        self.train, self.test = next(splits.split(data.X, data.labels, data.groups))

    def damaged(self, condition: str) -> np.ndarray:
        truth = self.data.truth
        X = CONDITIONS[condition](truth, random_state=self.seed)
        return np.where(np.isnan(truth), self.data.X, X)

    def cleaning_score(self, X: np.ndarray, cleaned: np.ndarray, flags: np.ndarray | None) -> Score:
        truth = self.data.truth
        variance = np.nanvar(truth, axis=0)
        if self.data.kind != "table":
            variance = variance.mean()  # Or a corner pixel that never lights up would count most.
        scored = ~np.isnan(truth)
        scored[self.train] = False
        score = {"RMSE": np.sqrt(((cleaned - truth) ** 2 / variance)[scored].mean())}
        if flags is None:
            return score
        scored &= ~np.isnan(X)
        wrong, flags = (truth != X)[scored], flags[scored]
        return score | ({"F": f1_score(wrong, flags)} if wrong.any() else {"flagged": flags.mean()})

    def test_error(self, model, X: np.ndarray) -> tuple[float, float]:
        """Return a regressor's or classifier's error, and the seconds of its fit."""
        if self.data.labels is None:
            y = StandardScaler().fit_transform(self.data.Y)
            known = ~np.isnan(y).any(axis=1)
            train, test = self.train[known[self.train]], self.test[known[self.test]]
        else:
            y, train, test = self.data.labels, self.train, self.test
        began = time.process_time()
        model.fit(X[train], y[train])
        seconds = time.process_time() - began
        predicted = model.predict(X[test])
        if self.data.labels is None:
            return root_mean_squared_error(y[test], predicted), seconds
        return 1 + np.sum(predicted != y[test]), seconds  # Ridge may make no mistake to divide by.

    def ridge_error(self, X: np.ndarray) -> float:
        scaler = StandardScaler(with_std=self.data.kind == "table")
        model = ridge() if self.data.labels is None else RidgeClassifierCV(np.logspace(-3, 5, 17))
        return self.test_error(make_pipeline(SimpleImputer(), scaler, model), X)[0]

    @cached_property
    def undamaged_error(self) -> float:
        return self.ridge_error(self.data.X)


def run_cell_cleaner(trial: Trial, X: np.ndarray) -> Score:
    began = time.process_time()
    cleaner = lrsrr.CellCleaner(random_state=trial.seed).fit(X[trial.train])
    seconds = time.process_time() - began
    cleaned, flags = X.copy(), np.zeros(X.shape, bool)
    new = X[trial.test]
    cleaned[trial.test], flags[trial.test] = cleaner.transform(new), cleaner.flag_cells(new)
    return trial.cleaning_score(X, cleaned, flags) | {"seconds": seconds}


def run_lrs(trial: Trial, X: np.ndarray) -> Score:
    estimator = lrsrr.LRSRegressor if trial.data.labels is None else lrsrr.LRSClassifier
    error, seconds = trial.test_error(estimator(random_state=trial.seed), X)
    unit = trial.undamaged_error
    return {"error": error / unit, "ridge's error": trial.ridge_error(X) / unit, "seconds": seconds}


def run_peer(clean: Callable, trial: Trial, X: np.ndarray) -> Score:
    began = time.process_time()
    try:
        with warnings.catch_warnings(action="ignore"):
            cleaned, flags = clean(X, trial.train)
    except ValueError as refusal:  # robpy takes no discrete or heavily damaged columns.
        print(f"{clean.__name__}: {str(refusal).strip()}", file=sys.stderr)
        return {}
    seconds = time.process_time() - began
    return trial.cleaning_score(X, cleaned, flags) | {"seconds": seconds}


@dataclass
class Method:
    run: Callable[[Trial, np.ndarray], Score]
    applies: Callable[[RealSet], bool] = lambda data: True
    conditions: tuple[str, ...] = tuple(CONDITIONS)


def is_narrow(data: RealSet) -> bool:
    return data.X.shape[1] <= 30


def is_small(data: RealSet) -> bool:
    """robpy's cellMCD already takes seconds for a few thousand cells."""
    return is_narrow(data) and data.X.size <= 10_000


def is_spectra(data: RealSet) -> bool:
    return data.kind == "spectra"


def has_responses(data: RealSet) -> bool:
    return data.Y is not None or data.labels is not None


MISSING = ("20% missing",)
COMPLETE = tuple(condition for condition in CONDITIONS if condition not in MISSING)
METHODS = {
    "none": Method(partial(run_peer, peers.column_means)),
    "CellCleaner": Method(run_cell_cleaner),
    "KNNImputer": Method(partial(run_peer, peers.nearest_neighbours), conditions=MISSING),
    "IterativeImputer": Method(partial(run_peer, peers.iterative), is_narrow, MISSING),
    "Whitaker-Hayes": Method(partial(run_peer, peers.whitaker_hayes), is_spectra, COMPLETE),
    "DDC": Method(partial(run_peer, peers.ddc), is_narrow),
    "cellMCD": Method(partial(run_peer, peers.cell_mcd), is_small),
    "LRS": Method(run_lrs, has_responses),
}
FORMATS = {"RMSE": ".3g", "F": ".2f", "flagged": ".1%", "error": ".2f", "ridge's error": ".2f"}
LEGEND = """\
Each cell is the RMSE against the undamaged test rows, in standard deviations, then the F-measure of
the flags, or the percentage flagged where no cell was made wrong. `none` only fills NaN with the
column's mean. A dash marks data that a method does not take.

`LRS` is `LRSRegressor` or `LRSClassifier`. Its cells are its test error, then ridge's on the same
damaged data, both over ridge's on undamaged data. With labels, the error is the mistakes plus one.

Seconds are the median for a fit on one thread. For peers they include cleaning the rows.
"""


def show(score: Score) -> str:
    figures = [format(score[name], spec) for name, spec in FORMATS.items() if name in score]
    return " / ".join(figures) or "–"


def set_rows(method: Method, trials: dict[str, Trial], scores: Scores):
    """Yield a row of the method's table for each set, and add its figures to `scores`."""
    for name, trial in trials.items():
        row = {c: method.run(trial, trial.damaged(c)) for c in method.conditions}
        finished = {condition: score for condition, score in row.items() if score}
        for condition, score in finished.items():
            scores[condition][name] = score
        seconds = [score["seconds"] for score in finished.values()]
        yield name, *map(show, row.values()), f"{np.median(seconds):.2g}" if seconds else "–"


def median_score(scores: list[Score], measures: set[str]) -> Score:
    # A tiny test set can escape the damage, and so has no F-measure; leave it out of that median.
    if "F" in measures:
        measures = measures - {"flagged"}
    values = {name: [score[name] for score in scores if name in score] for name in measures}
    return {name: np.median(figures) for name, figures in values.items() if figures}


def summary_rows(results: dict[str, Scores]):
    for method, scores in results.items():
        cells = []
        for condition, by_set in scores.items():
            measures = set().union(*by_set.values())
            cell = show(median_score(list(by_set.values()), measures))
            if "CellCleaner" in results and method != "CellCleaner" and "RMSE" in measures:
                ours = [results["CellCleaner"][condition][name] for name in by_set]
                cell += f" ({show(median_score(ours, measures))})"
            cells.append(cell)
        counts = {len(by_set) for by_set in scores.values() if by_set} or {0}
        yield method, "–".join(map(str, sorted({min(counts), max(counts)}))), *cells


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--aside", action="store_true", help="run the sets that are kept aside")
    parser.add_argument("--sets", nargs="+", choices=[*DEVELOPMENT, *ASIDE])
    parser.add_argument("--methods", nargs="+", choices=METHODS)
    parser.add_argument("--seed", type=int, default=0, help="for the split, damage and fits")
    options = parser.parse_args()
    loaders = ASIDE if options.aside else DEVELOPMENT
    if others := [name for name in options.sets or [] if name not in loaders]:
        parser.error(f"{'drop' if options.aside else 'add'} --aside to run {', '.join(others)}")
    methods = options.methods or list(METHODS)
    if {"DDC", "cellMCD"} & set(methods) and not find_spec("robpy"):
        print("Skipping DDC and cellMCD: robpy is not installed.", file=sys.stderr)
        methods = [name for name in methods if name not in ("DDC", "cellMCD")]
    sets = {name: loaders[name](options.data) for name in options.sets or loaders}
    trials = {name: Trial(data, options.seed) for name, data in sets.items()}

    print("## Sets kept aside" if options.aside else "## Development sets", LEGEND, sep="\n\n")
    results: dict[str, Scores] = {}
    for name in methods:
        method = METHODS[name]
        if suited := {key: trial for key, trial in trials.items() if method.applies(trial.data)}:
            results[name] = {condition: {} for condition in CONDITIONS}
            print(f"### {name}\n")
            with threadpool_limits(1):
                rows = set_rows(method, suited, results[name])
                print_table(["Set", *method.conditions, "Seconds"], rows)
    print("### Medians\n")
    if "CellCleaner" in results:
        print("In brackets is CellCleaner's median on the same sets.\n")
    print_table(["Method", "Sets", *CONDITIONS], summary_rows(results))


if __name__ == "__main__":
    main()
