"""Test error and fit time of LRSRegressor and its rivals, with occlusions and wrong responses.

benchmarks.cleaning covers more data sets, and more kinds of wrong and missing cells.
"""

import warnings

from threadpoolctl import threadpool_limits

from benchmarks.common import data_parser, print_table
from benchmarks.regression_cases import POSE_SHAPE, pose_task, rivals, table_task
from lrsrr import LRSRegressor
from lrsrr.datasets import add_occlusions, add_salt_and_pepper, add_spikes

SPIKE_PERCENT = {"tecator": 20, "corn": 20, "gasoline": 20, "diabetes": 5}


def pose_conditions(task):
    """Yield a label, our settings, and the corrupted data as `Task.run` takes it."""
    yield "none", {}, (task.X,)
    yield "20% salt", {}, (add_salt_and_pepper(task.X, 0.2, random_state=0),)
    images = {"image_shape": POSE_SHAPE}
    for content, side in ("white", 8), ("white", 16), ("photograph", 8):
        X = add_occlusions(task.X, POSE_SHAPE, side, content=content, random_state=0)
        yield f"{content} {side} × {side}", images, (X,)
        if (content, side) == ("white", 8):
            yield "the same, only at prediction", images, (task.X, X)


def table_conditions(task):
    yield "none", {}, (task.X,)
    percent = SPIKE_PERCENT[task.name]
    yield f"{percent}% spikes", {}, (add_spikes(task.X, percent / 100, random_state=0),)
    if task.name != "corn":
        for percent in 10, 30:
            wrong = add_spikes(task.Y, percent / 100, random_state=0)
            yield f"{percent}% wrong responses", {"loss": "tukey"}, (task.X, None, wrong)


def regression_rows(tasks):
    for task in tasks:
        conditions = pose_conditions if task.name == "head pose" else table_conditions
        for label, settings, data in conditions(task):
            models = [*rivals().values(), LRSRegressor(random_state=0, **settings)]
            errors, seconds = zip(*(task.run(model, *data) for model in models), strict=True)
            shown = [f"{error:.3g}" for error in errors]
            best = f"{min(errors):.3g}"
            cells = [f"**{text}**" if text == best else text for text in shown]
            yield task.name, label, *(f"{c} ({s:.2g})" for c, s in zip(cells, seconds, strict=True))


def main() -> None:
    folder = data_parser(__doc__).parse_args().data
    warnings.simplefilter("ignore")  # HuberRegressor often stops at its iteration limit.
    tasks = [pose_task(folder), *(table_task(folder, name) for name in SPIKE_PERCENT)]
    with threadpool_limits(1):
        print_table(["Data", "Corruption", *rivals(), "LRSRegressor"], regression_rows(tasks))


if __name__ == "__main__":
    main()
