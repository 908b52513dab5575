"""What each part of LRSRegressor contributes: the test error with that one part taken out."""

import numpy as np

from benchmarks.common import data_parser, print_table
from benchmarks.regression_cases import POSE_SHAPE, Task, pose_task, table_task
from lrsrr import LRSRegressor
from lrsrr.datasets import (
    add_occlusions,
    add_salt_and_pepper,
    add_spikes,
    drop_cells,
    make_subspaces,
)
from lrsrr.metrics import relative_error


class WithoutEq4(LRSRegressor):
    """Leaves the model of clean rows as it was learned."""

    def _decompose(self, training):
        n_features, n_targets = training.X.shape[1], training.Y.shape[1]
        return np.zeros((n_features, n_targets)), np.zeros(n_targets)


VARIANTS = {
    "the default": LRSRegressor(),
    "no repairs: `threshold=1`": LRSRegressor(threshold=1),
    "no union: `n_subspaces=1`": LRSRegressor(n_subspaces=1),
    "no regions: `image_shape=None`": LRSRegressor(),
    "no eq. 4": WithoutEq4(),
    "no supervised term: `target_weight=0`": LRSRegressor(target_weight=0.0),
    "no l1 term on the codes: `code_penalty=0`": LRSRegressor(code_penalty=0.0),
    "no refit: `refit=False`": LRSRegressor(refit=False),
}


def planted_task() -> Task:
    data = make_subspaces(1200, 60, n_subspaces=12, rank=5, noise=0.01, random_state=0)
    test = np.arange(1200) % 4 == 0
    splits = [(np.flatnonzero(~test), np.flatnonzero(test))]
    return Task("12 subspaces", data.X, data.y.reshape(-1, 1), splits, relative_error)


def part_rows(cases):
    for name, model in VARIANTS.items():
        errors = []
        for task, X, shape in cases.values():
            model.set_params(image_shape=None if "regions" in name else shape, random_state=0)
            errors.append(task.run(model, X)[0])
        yield name, *errors


def supervision_rows():
    """Responses are further views of a row's codes, which count where its cells are few."""
    for n_features, missing in (10, 0.0), (10, 0.5), (60, 0.5):
        data = make_subspaces(
            400, n_features, n_subspaces=1, rank=4, n_targets=4, noise=0.1, random_state=0
        )
        X = drop_cells(data.X, missing, random_state=0) if missing else data.X
        models = (
            LRSRegressor(target_weight=eta, random_state=0) for eta in (0.0, "auto", 1.0, 100.0)
        )
        errors = (relative_error(data.clean, model.fit(X, data.y).low_rank_) for model in models)
        yield n_features, f"{missing:.0%}", *errors


def main() -> None:
    folder = data_parser(__doc__).parse_args().data
    pose, planted = pose_task(folder), planted_task()
    tecator, corn = table_task(folder, "tecator"), table_task(folder, "corn")
    blocks = add_occlusions(pose.X, POSE_SHAPE, 10, random_state=0)
    cases = {
        "pose, salt": (pose, add_salt_and_pepper(pose.X, random_state=0), None),
        "pose, blocks": (pose, blocks, POSE_SHAPE),
        "tecator, spikes": (tecator, add_spikes(tecator.X, random_state=0), None),
        "corn, spikes": (corn, add_spikes(corn.X, 0.2, random_state=0), None),
        planted.name: (planted, add_spikes(planted.X, 0.1, random_state=0), None),
    }
    print_table(["Variant", *cases], part_rows(cases))
    print_table(["Columns", "Missing", "η = 0", '`"auto"`', "η = 1", "η = 100"], supervision_rows())


if __name__ == "__main__":
    main()
