from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lrsrr.metrics import angle_error, clustering_accuracy, relative_error


def test_relative_error_is_relative_to_the_first_argument_and_does_not_wrap_integers():
    truth, found = np.array([[3, 4]], np.uint8), np.array([[3, 3]], np.uint8)
    assert relative_error(truth, found) == pytest.approx(1 / 5)


@settings(derandomize=True, deadline=None)
@given(st.floats(-720, 720), st.floats(-180, 180), st.floats(0.1, 10))
def test_angle_error_measures_a_turn_in_both_forms(start, turn, length):
    angles = np.radians([start, start + turn])
    truth, found = np.column_stack([np.cos(angles), np.sin(angles)])
    assert angle_error([start], [start + turn + 360]) == pytest.approx(abs(turn), abs=1e-9)
    assert angle_error([truth], [length * found]) == pytest.approx(abs(turn), abs=1e-9)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=20))
def test_clustering_accuracy_is_the_best_over_all_renamings(pairs):
    truth, found = np.transpose(pairs)
    best = max(np.mean(np.take(names, found) == truth) for names in permutations(range(4)))
    assert clustering_accuracy(truth, found) == pytest.approx(best)


@pytest.mark.parametrize(
    ("metric", "truth", "found", "message"),
    [
        (relative_error, [1, 2], [[1], [2]], "shape"),
        (relative_error, [0, 0], [1, 2], "all zero"),
        (angle_error, [[1, 2, 3]], [[1, 2, 3]], "cos, sin"),
        (clustering_accuracy, [0, 1], [0], "inconsistent"),
    ],
)
def test_bad_input_is_refused(metric, truth, found, message):
    with pytest.raises(ValueError, match=message):
        metric(truth, found)
