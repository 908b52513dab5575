"""Learning a `Cleaner`, as a problem for `Solver`."""

from dataclasses import dataclass, field

import numpy as np

from ..arrays import Array
from ..rows.sampling import Sample
from ..solver import Method, Run
from .cleaner import Cleaner
from .learning import Learning
from .region_learning import RegionLearning
from .settings import Settings


def _method(problem: "CleaningProblem", run: Run) -> Method:
    return (RegionLearning if problem.image_shape else Learning)(problem, run)


@dataclass(frozen=True)
class CleaningProblem:
    """Learn the model of clean rows and wrong cells.

    The variables are "cleaner", "error_rate", and "cleaned": the sample, each row repaired by a
    model that has not seen it.

    Parameters
    ----------
    X : array of shape (n, d)
        NaN marks a missing cell.
    sample : Sample
        Of X, under the same weights.
    sample_weight : ndarray of shape (n,), optional
    rank : int, optional
        The most components to keep.
    threshold, image_shape, settings
        As in `Cleaner`.
    whole : Cleaner, optional
        If the sample is of one subspace, the model of all the rows.
    borrowed : float
        The share of that model's covariance to add to the subspace's own.
    occluded : bool
        Whether occluders were found as that model was learned, which its variable "occluded" tells.
    keep_all : bool
        If the sample is not all of X and there is no `image_shape`, add the variable "all_cleaned":
        every row as the sample's model repairs it, which is a start for `Cleaner.read_again`.
    """

    X: Array
    sample: Sample
    sample_weight: np.ndarray | None = None
    rank: int | None = None
    threshold: float = 0.5
    image_shape: tuple[int, ...] | None = None
    settings: Settings = field(default_factory=Settings)
    whole: Cleaner | None = None
    borrowed: float = 0.0
    occluded: bool = False
    keep_all: bool = False

    methods = {"auto": _method, "ladmap": _method}
