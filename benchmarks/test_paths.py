"""Paths that one fit of each estimator does not reach: other noises, shapes and readings."""

from functools import cache

import numpy as np
import pytest

from lrsrr import LRR, SSC, CellCleaner, LowRankRobustRegressor, LRSRegressor, RobustPCA
from lrsrr.datasets import add_occlusions, add_spikes, drop_cells, make_subspaces
from lrsrr.metrics import relative_error
from lrsrr.vision import foreground_mask

DATA = make_subspaces(300, 60, n_subspaces=1, rank=5, noise=0.02, n_targets=500, random_state=0)
SPIKED = add_spikes(DATA.X, random_state=0)
WRONG = SPIKED != DATA.X


@cache
def cleaner():
    return CellCleaner(random_state=0).fit(SPIKED)


@cache
def regressor():
    return LRSRegressor(random_state=0).fit(SPIKED[:200], DATA.y[:200, 0])


@pytest.mark.benchmark(group="cleaning")
def test_narrow_table(timed, accuracy):
    data = make_subspaces(600, 9, n_subspaces=1, rank=2, noise=0.02, random_state=0)
    X = add_spikes(data.X, random_state=0)
    model = timed(CellCleaner(random_state=0).fit, X)
    accuracy(relative_error(data.clean, model.transform(X)), 0.1)


@pytest.mark.benchmark(group="cleaning")
@pytest.mark.parametrize("image_shape", [(12, 12), (144,)])
def test_regions(image_shape, timed, accuracy):
    data = make_subspaces(200, 144, n_subspaces=1, rank=3, noise=0.02, random_state=0)
    X = add_occlusions(data.X, (12, 12), (2, 12), content="photograph", random_state=0)
    model = timed(CellCleaner(image_shape=image_shape, random_state=0).fit, X)
    accuracy(relative_error(data.clean, model.transform(X)), 0.1)


@pytest.mark.benchmark(group="vision")
def test_foreground(timed, accuracy):
    rng = np.random.default_rng(0)
    frames, truth = (
        rng.normal(rng.uniform(50, 150, (48, 64)), 2, (40, 48, 64)),
        np.zeros((40, 48, 64), bool),
    )
    truth[10:20, 20:30, 30:40] = True
    found = timed(foreground_mask, np.where(truth, 200, frames))
    accuracy(np.sum(found != truth) / truth.sum(), 0.1)


@pytest.mark.benchmark(group="cleaning")
def test_missing_cells(timed, accuracy):
    X = drop_cells(SPIKED, 0.2, random_state=1)
    accuracy(relative_error(DATA.clean, timed(cleaner().transform, X)), 0.05)


@pytest.mark.benchmark(group="cleaning")
def test_flag_cells(timed, accuracy):
    accuracy(np.sum(timed(cleaner().flag_cells, SPIKED) != WRONG) / WRONG.sum(), 0.05)


@pytest.mark.benchmark(group="cleaning")
def test_cell_residuals(timed, accuracy):
    """Right cells have residuals of one deviation."""
    accuracy(abs(timed(cleaner().cell_residuals, SPIKED)[~WRONG].std() - 1), 0.25)


@pytest.mark.benchmark(group="cleaning")
def test_flag_rows(timed, accuracy):
    junk = np.arange(300) % 30 == 0
    X = np.where(junk[:, None], np.random.default_rng(0).standard_normal(SPIKED.shape), SPIKED)
    accuracy(np.mean(timed(cleaner().flag_rows, X) != junk), 0.03)


@pytest.mark.benchmark(group="regression")
def test_one_row(timed, accuracy):
    found = timed(regressor().predict, SPIKED[-1:], rounds=200)
    accuracy(abs(found[0] - DATA.y[-1, 0]) / DATA.y[:, 0].std(), 0.05)


@pytest.mark.benchmark(group="regression")
def test_intervals(timed, accuracy):
    (lower, upper), y = timed(regressor().predict_interval, SPIKED[200:]), DATA.y[200:, 0]
    accuracy(abs(np.mean((lower <= y) & (y <= upper)) - 0.9), 0.09)


@pytest.mark.benchmark(group="regression")
@pytest.mark.parametrize("kind", [LRSRegressor, LowRankRobustRegressor])
def test_many_targets(kind, timed, accuracy):
    model = timed(kind(random_state=0).fit, SPIKED[:200], DATA.y[:200], rounds=3)
    accuracy(1 - model.score(SPIKED[200:], DATA.y[200:]), 0.01)


@pytest.mark.benchmark(group="robust PCA")
def test_counts(timed, accuracy):
    """Pursuit is cut short here, and the learned model takes over."""
    rng = np.random.default_rng(0)
    rates = rng.gamma(1, size=(400, 5)) @ rng.gamma(1, size=(5, 240))
    model = timed(RobustPCA(random_state=0).fit, rng.poisson(rates), rounds=3)
    accuracy(relative_error(rates, model.low_rank_), 0.12)


@pytest.mark.benchmark(group="robust PCA")
def test_pursuit_in_blocks(timed, accuracy):
    clean = make_subspaces(5000, 60, n_subspaces=1, rank=2, random_state=0).X
    model = timed(RobustPCA(5000**-0.5).fit, add_spikes(clean, random_state=0), rounds=3)
    accuracy(relative_error(clean, model.low_rank_), 1e-3)


@pytest.mark.benchmark(group="l1 noise")
@pytest.mark.parametrize("kind", [LRR, SSC])
def test_wrong_cells(kind, timed, accuracy):
    """The error is the duality gap."""
    model = timed(kind(noise="l1", random_state=0).fit, SPIKED, rounds=3)
    accuracy(model.result_.gap, 1e-4)


@pytest.mark.benchmark(group="cleaning")
def test_partial_fit(timed, accuracy):
    def stream():
        model = CellCleaner(random_state=0)
        for batch in np.split(SPIKED, 3):
            model.partial_fit(batch)
        return model

    accuracy(relative_error(DATA.clean, timed(stream).transform(SPIKED)), 0.05)
