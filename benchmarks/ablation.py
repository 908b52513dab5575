"""What each step of LRSRegressor contributes: the test error with that step taken out."""

from contextlib import nullcontext
from unittest.mock import patch

import numpy as np

from benchmarks.common import data_parser, print_table
from benchmarks.regression_cases import POSE_SHAPE, Task, pose_task, table_task
from lrsrr import LRSRegressor
from lrsrr.cleaning import CrossFit, subspace_cleaner
from lrsrr.datasets import add_occlusions, add_salt_and_pepper, add_spikes, drop_cells
from lrsrr.estimators import lrs_model
from lrsrr.estimators.refit import Refit
from lrsrr.problems.lrs_rr import automatic_weights


def from_medians(sample, low_rank, *rest):
    return CrossFit(sample, np.broadcast_to(sample.centre, low_rank.shape), *rest)


class OnlyTheSubspace:
    """Stands in for the cross-fitted rounds, and cleans on the subspace of eq. 4."""

    def __init__(self, sample, *rest):
        model = subspace_cleaner(sample, *rest)
        self.cutoffs, self.cleaned, self.cleaner = (
            model.cutoffs,
            model.clean(sample.X),
            lambda: model,
        )


def replacing(target, **names):
    return lambda: patch.multiple(target, **names)


def scaled_target_weight(factor):
    def weights(*arguments):
        usual = automatic_weights(*arguments)
        return usual | {"target_weight": factor * usual["target_weight"]}

    return replacing(lrs_model, automatic_weights=weights)


class Unvalidated(Refit):
    def choose_cutoffs(self, folds):
        return folds.cutoffs


VARIANTS = {
    "the default": ({}, nullcontext),
    "η = 0: no supervised term": ({}, scaled_target_weight(0.0)),
    "η × 1000": ({}, scaled_target_weight(1e3)),
    "cleaner started from medians, not eq. 4": ({}, replacing(lrs_model, CrossFit=from_medians)),
    "no cross-fitted rounds": (
        {},
        replacing(lrs_model, CrossFit=OnlyTheSubspace, Refit=Unvalidated),
    ),
    "cutoffs not validated": ({}, replacing(lrs_model, Refit=Unvalidated)),
    "`refit=False`": ({"refit": False}, nullcontext),
    "no solid patches": ({}, replacing(Refit, can_spare=lambda *_: False)),
    "no `image_shape`": ({"image_shape": None}, nullcontext),
}


def heavy_tails() -> Task:
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(600, 12))
    Y = X @ rng.standard_normal((12, 1)) + rng.standard_normal((600, 1))
    return Task("log-normal table", X, Y, [(np.arange(300), np.arange(300, 600))])


def main() -> None:
    folder = data_parser(__doc__).parse_args().data
    pose, tecator, table = pose_task(folder), table_task(folder, "tecator"), heavy_tails()
    corn, images = table_task(folder, "corn"), {"image_shape": POSE_SHAPE}
    cases = {
        "pose, salt": (pose, add_salt_and_pepper(pose.X, random_state=0), {}),
        **{
            f"pose, {content}": (
                pose,
                add_occlusions(pose.X, POSE_SHAPE, 10, content=content, random_state=0),
                images,
            )
            for content in ("white", "photograph")
        },
        "tecator, spikes": (tecator, add_spikes(tecator.X, random_state=0), {}),
        "tecator, missing": (tecator, drop_cells(tecator.X, random_state=0), {}),
        "corn, 20% spikes": (corn, add_spikes(corn.X, 0.2, random_state=0), {}),
        table.name: (table, table.X, {}),
    }

    def row(name, changes, altered):
        with altered():
            for task, X, settings in cases.values():
                name += (task.run(LRSRegressor(random_state=0, **settings | changes), X)[0],)
        return name

    print_table(["Variant", *cases], (row((name,), *how) for name, how in VARIANTS.items()))


if __name__ == "__main__":
    main()
