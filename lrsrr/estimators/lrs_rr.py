"""Low-rank-sparse robust regression as a scikit-learn regressor."""

from typing import Any

from .lrs_model import LRSModel
from .regressor import SupervisedRegressor


class LRSRegressor(SupervisedRegressor, LRSModel):
    """Linear regression from rows that hold gross errors or missing cells.

    `fit` learns to clean rows as `CellCleaner` does, fits a ridge on the cleaned rows, and solves
    `lrsrr.problems.LRSRegressionProblem`. `predict` cleans each row, then regresses.

    Unless `noise_penalty` is a number, the columns are standardised first, flagged cells are left
    out of ‖E‖₁, and the weights refer to the standardised data.

    Parameters
    ----------
    noise_penalty : float or "auto"
        λ1, the weight of ‖E‖₁. Lower values call more of X an error.
    code_penalty : float or "auto"
        λ2, the weight of the codes' l1 norm.
    target_weight : float or "auto"
        η, the weight of the responses.
    ridge : float or "auto"
        γ. A number also fixes the strength of the refit.
    output_weights : array-like of shape (n_targets,) or "auto"
        The diagonal of W. "auto" evens out the targets if η is automatic, and is otherwise 1.
        In the refit, it weighs each target's say in the choices that the targets share.
    n_atoms : int or "auto"
        The size of the dictionary. One atom carries each subspace's mean, so rank r needs r + 1.
        A number means one subspace, unless `n_subspaces` is a number too.
    loss : {"auto", "squared", "huber", "tukey"}
        The loss on the responses. "auto" is the squared loss, without any responses that lie too
        far out to be a long tail of the others.
    refit : bool
        Whether to refit on the cleaned rows, or to keep the T of the paper's objective.
    n_subspaces, threshold, image_shape
        As in `CellCleaner`.
    solver : Solver, optional
    random_state : int or RandomState, optional

    Attributes
    ----------
    coef_, intercept_ : arrays
        In the units of the data, shaped as in `sklearn.linear_model.Ridge`.
    codes_, dictionary_ : arrays of shape (n_samples, n_atoms) and (n_atoms, n_features)
        The nonnegative Z, and A. A row has codes only on the atoms of its own subspace.
    low_rank_, sparse_ : arrays of shape (n_samples, n_features)
        `codes_ @ dictionary_`, and the rest of the training X (zero where it is missing).
    noise_penalty_, code_penalty_, target_weight_, ridge_, output_weights_, n_atoms_, n_subspaces_
        The values used.
    refit_ridge_ : ndarray of shape (n_targets,) or None
        The strength of the refit, if there was one.
    cleaner_ : lrsrr.cleaning.Cleaner
    fallback_ : lrsrr.regression.Fallback
        What is predicted for a row that cannot be trusted, and when.
    calibration_ : lrsrr.regression.Intervals
        The held-out errors that `predict_interval` uses.
    error_rate_ : float
        The estimated share of wrong cells in the training rows.
    cleaning_result_ : Result
        How the learning of `cleaner_` went.
    n_iter_ : int
    result_ : Result
        How the solving of eq. 4 went.

    Examples
    --------
    >>> from lrsrr import LRSRegressor
    >>> from lrsrr.datasets import add_spikes, make_subspaces
    >>> data = make_subspaces(300, 100, n_subspaces=2, random_state=0)
    >>> X = add_spikes(data.X, random_state=0)
    >>> model = LRSRegressor(random_state=0).fit(X[::2], data.y[::2])
    >>> print(round(model.score(X[1::2], data.y[1::2]), 4))
    1.0
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> "LRSRegressor":
        """Fit to X and y, where NaN marks a missing cell or an unknown response.

        A weight of 2 counts a row twice.
        Rows with the same label in `groups` are replicates, and never validate each other.
        """
        return self._fit_responses(X, y, sample_weight=sample_weight, groups=groups)
