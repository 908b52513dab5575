"""Test error and fit time of LRSRegressor and its rivals, from clean data to breakdown."""

import warnings
from functools import partial

import numpy as np
from sklearn.linear_model import RidgeClassifierCV
from threadpoolctl import threadpool_limits

from benchmarks.common import data_parser, load, print_table
from benchmarks.regression_cases import POSE_SHAPE, pose_task, rivals, table_task
from lrsrr import LRSClassifier, LRSRegressor
from lrsrr.datasets import add_occlusions, add_salt_and_pepper, add_spikes, drop_cells

CELLWISE = {"salt": add_salt_and_pepper, "spikes": add_spikes, "missing": drop_cells}
LEVELS = {
    "head pose": {"salt": (20, 40, 70), "missing": (50, 90)},
    "tecator": {"spikes": (5, 20, 35, 50), "missing": (20, 50, 80)},
    "corn": {"spikes": (5, 20, 35, 50), "missing": (20, 50)},
    "gasoline": {"spikes": (5, 20, 35, 50)},
    "diabetes": {"spikes": (5, 20), "missing": (20,)},
}
BLOCKS = [("white", 8), ("white", 16), ("dark", 8), ("stripes", 8), ("photograph", 8)]


def conditions(task):
    """Yield a label, our settings, and the corrupted data as `Task.run` takes it."""
    yield "none", {}, (task.X,)
    for kind, levels in LEVELS[task.name].items():
        for percent in levels:
            yield f"{percent}% {kind}", {}, (CELLWISE[kind](task.X, percent / 100, random_state=0),)
    if task.name == "head pose":
        images = {"image_shape": POSE_SHAPE}
        for content, side in [*BLOCKS, ("photograph", 12)]:
            X = add_occlusions(task.X, POSE_SHAPE, side, content=content, random_state=0)
            yield f"{content} {side} × {side}", images, (X,)
            if side == 8 and content in ("white", "photograph"):
                yield "the same, only at prediction", images, (task.X, X)
    elif task.name != "corn":
        for percent in 10, 30:
            wrong = add_spikes(task.Y, percent / 100, random_state=0)
            yield f"{percent}% wrong responses", {"loss": "tukey"}, (task.X, None, wrong)


def regression_rows(tasks):
    for task in tasks:
        for label, settings, data in conditions(task):
            models = [*rivals().values(), LRSRegressor(random_state=0, **settings)]
            errors, seconds = zip(*(task.run(model, *data) for model in models), strict=True)
            shown = [f"{error:.3g}" for error in errors]
            best = f"{min(errors):.3g}"
            cells = [f"**{text}**" if text == best else text for text in shown]
            yield task.name, label, *(f"{c} ({s:.2g})" for c, s in zip(cells, seconds, strict=True))


def face_rows(folder):
    data, shape = load(folder, "yaleb_48x42"), (48, 42)
    clean, labels = data["X"] / 255, data["labels"]
    train = np.random.default_rng(0).random(len(clean)) < 0.5
    cover = partial(add_occlusions, clean, shape, 16, random_state=0)
    cases = [("none", clean, clean)]
    for content in "white", "dark", "stripes", "photograph":
        X = cover(content=content)
        cases += [(content, X, X), (f"{content}, only at prediction", clean, X)]
    for label, X_fit, X_new in cases:
        models = RidgeClassifierCV(np.logspace(-3, 5, 17)), LRSClassifier(image_shape=shape)
        scores = (
            m.fit(X_fit[train], labels[train]).score(X_new[~train], labels[~train]) for m in models
        )
        yield label, *(100 * (1 - score) for score in scores)


def main() -> None:
    folder = data_parser(__doc__).parse_args().data
    warnings.simplefilter("ignore")  # HuberRegressor often stops at its iteration limit.
    tasks = [pose_task(folder), *(table_task(folder, name) for name in list(LEVELS)[1:])]
    with threadpool_limits(1):
        print_table(["Data", "Corruption", *rivals(), "LRSRegressor"], regression_rows(tasks))
        print_table(["16 × 16 block", "RidgeClassifierCV", "LRSClassifier"], face_rows(folder))


if __name__ == "__main__":
    main()
