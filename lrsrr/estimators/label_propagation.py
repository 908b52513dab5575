"""Semi-supervised classification on a self-expressive graph."""

import warnings
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils._param_validation import HasMethods, Interval
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from ..graphs.affinity import coefficient_graph, normalized
from ..graphs.coordinates import unit_rows
from ..graphs.mixture import Mixture, fit_mixture, leading_axes
from ..inputs import as_labels, complete_labels
from ..memory import require_memory
from ..solver import Solver
from .base import POSITIVE, Estimator
from .nnlrs import NNLRS


class SubspaceLabelPropagation(ClassifierMixin, Estimator):
    """Spread a few known labels along the graph of a self-expressive representation.

    With S the normalised graph (|Z| + |Z|ᵀ) / 2 and Y the known labels, one-hot in columns of
    length one, the scores are (I − alpha·S)⁻¹ Y. New rows go to the likeliest class's subspace.

    Parameters
    ----------
    representation : estimator, optional
        Any estimator whose `fit` sets a square `representation_`. The default is `NNLRS` on rows
        scaled to length one, to a duality gap of 3%.
    alpha : float in (0, 1), default=0.9
        How far labels travel.
    sharpness : float, default=2
        A power of the graph's weights that mutes weak links. The slides use 1.
    refine : bool, default=True
        Afterwards move each unlabelled sample to the likeliest subspace. The slides do not.
    random_state : int or RandomState, optional
        Seeds the default representation.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    transduction_ : ndarray of shape (n_samples,)
        The label of each training sample. Known labels never change.
    label_distributions_ : ndarray of shape (n_samples, n_classes)
        The scores on the graph, scaled to sum to one; uniform where no label arrives.
    affinity_matrix_ : sparse array of shape (n_samples, n_samples)
    representation_model_ : estimator
        The fitted copy of `representation`.

    Examples
    --------
    >>> import numpy as np
    >>> from lrsrr import SubspaceLabelPropagation
    >>> from lrsrr.datasets import make_subspaces
    >>> data = make_subspaces(90, 30, n_subspaces=3, noise=0.1, random_state=0)
    >>> y = np.where(np.arange(90) % 15 == 0, data.labels, -1)
    >>> model = SubspaceLabelPropagation().fit(data.X, y)
    >>> bool((model.transduction_ == data.labels).all())
    True
    """

    _parameter_constraints = {
        "representation": [HasMethods("fit"), None],
        "alpha": [Interval(Real, 0, 1, closed="neither")],
        "sharpness": [POSITIVE],
        "refine": ["boolean"],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        representation: Any = None,
        *,
        alpha: float = 0.9,
        sharpness: float = 2,
        refine: bool = True,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.representation = representation
        self.alpha = alpha
        self.sharpness = sharpness
        self.refine = refine
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on blobs, which are not subspaces
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Label the rows of X for which `y` is -1 or missing."""
        X = self._check_X(X, reset=True)
        known = self._encode(X, y)
        require_memory(
            48 * len(X) ** 2,
            f"Propagation among {len(X)} samples",
            "Fit the labelled rows and some of the others, and predict the rest.",
        )
        rows = unit_rows(X)
        if self.representation is None:
            model = NNLRS(solver=Solver(tol=0.03), random_state=self.random_state).fit(rows)
        else:
            model = clone(self.representation).fit(X, None)
        self.representation_model_ = model
        self.affinity_matrix_ = coefficient_graph(model.representation_).power(self.sharpness)

        seeds = known[:, None] == np.arange(len(self.classes_))
        seeds = seeds / np.sqrt(seeds.sum(axis=0))  # or the class with most labels floods the rest
        system = np.eye(len(X)) - self.alpha * normalized(self.affinity_matrix_.astype(float))
        scores = np.where(known[:, None] < 0, np.linalg.solve(system, seeds).clip(min=0), seeds)
        reached = scores.any(axis=1)
        labels = np.where(reached, scores.argmax(axis=1), -1)
        scores[~reached] = 1
        self.label_distributions_ = scores / scores.sum(axis=1, keepdims=True)

        mixture, likeliest = fit_mixture(rows, leading_axes(rows, len(self.classes_)), labels)
        labels = np.where(known < 0 if self.refine else ~reached, likeliest, labels)
        self._mixture, self.transduction_ = mixture._asdict(), self.classes_[labels]
        return self

    def predict(self, X: Any) -> NDArray:
        """Return the likeliest class of each row."""
        X = self._check_X(X, reset=False, convert=False)
        return self.classes_[Mixture(**self._mixture).predict(X)]

    def predict_proba(self, X: Any) -> NDArray:
        """Return the posterior of each class. It ranks well, but is not calibrated."""
        X = self._check_X(X, reset=False, convert=False)
        return softmax(np.vstack(list(Mixture(**self._mixture).log_likelihoods(X))), axis=1)

    def _encode(self, X: NDArray, y: Any) -> NDArray:
        """Set `classes_`, and return each sample's index in it, or -1."""
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        y, missing = as_labels(y, "y")
        y, missing = column_or_1d(y, warn=True), missing.ravel()
        check_consistent_length(X, y)
        text = y.astype(str)  # Beside text labels, -1 often arrives as text too.
        minus_one = ~missing & np.isin(text, ["-1", "-1.0"])
        labelled = ~missing & ~minus_one
        if not labelled.any():
            raise ValueError("y holds no labelled sample. Use SubspaceClustering.")
        if minus_one.any() and np.isin(text[labelled], ["1", "1.0"]).all():
            message = "y holds only -1 and 1, so -1 is taken for a class, not for unlabelled."
            warnings.warn(message, UserWarning, stacklevel=4)
            labelled = ~missing
        check_classification_targets(complete_labels(y[labelled], "y").tolist())
        known = np.full(len(y), -1)
        self.classes_, known[labelled] = np.unique(y[labelled], return_inverse=True)
        return known
