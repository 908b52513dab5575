import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.semi_supervised import LabelSpreading

from lrsrr import LRR, NNLRS, SSC, SubspaceLabelPropagation
from lrsrr.datasets import make_subspaces

DATA = make_subspaces(120, 30, n_subspaces=3, rank=3, noise=0.1, random_state=0)
FEW = np.where(np.arange(120) % 20 == 0, DATA.labels, -1)


class Given(BaseEstimator):
    def __init__(self, Z):
        self.Z = Z

    def fit(self, X, y=None):
        self.representation_ = self.Z
        return self


@pytest.mark.parametrize("representation", [None, LRR(), SSC()])
def test_two_labels_a_class_are_enough(representation):
    model = SubspaceLabelPropagation(representation).fit(DATA.X, FEW)
    assert np.mean(model.transduction_ == DATA.labels) > 0.98
    assert np.mean(model.predict(DATA.clean) == DATA.labels) > 0.98
    assert_array_equal(model.predict_proba(DATA.clean).argmax(axis=1), model.predict(DATA.clean))
    assert isinstance(model.representation_model_, type(representation or NNLRS()))


def test_the_scores_are_those_of_label_spreading(rng):
    Z = rng.standard_normal((120, 120))
    model = SubspaceLabelPropagation(Given(Z), alpha=0.7, sharpness=3, refine=False)
    model.fit(DATA.X, FEW)
    weights = (np.abs(Z) + np.abs(Z.T)) ** 3
    reference = LabelSpreading(lambda X, Y: weights, alpha=0.7, tol=1e-12, max_iter=200)
    reference.fit(DATA.X, FEW)
    hidden = FEW < 0
    assert_allclose(model.label_distributions_[hidden], reference.label_distributions_[hidden])
    assert_array_equal(model.transduction_[hidden], reference.transduction_[hidden])


@pytest.mark.parametrize("refine", [False, True])
def test_samples_that_no_label_reaches_join_the_likeliest_subspace(refine):
    y = np.where(np.arange(120) % 4 == 0, DATA.labels, -1)
    model = SubspaceLabelPropagation(Given(np.eye(120)), refine=refine).fit(DATA.X, y)
    assert_allclose(model.label_distributions_[y < 0], 1 / 3)
    assert_array_equal(model.transduction_, DATA.labels)


def test_known_labels_never_change():
    y = np.where(np.arange(120) % 4 == 0, DATA.labels, -1)
    y[0] = 2
    assert SubspaceLabelPropagation().fit(DATA.X, y).transduction_[0] == 2


@pytest.mark.parametrize("wrap", [list, lambda y: np.array(y, dtype=object)])
def test_text_labels_mix_with_minus_one(wrap):
    names = ["ash", "elm", "oak"]
    y = wrap([names[label] if label >= 0 else -1 for label in FEW])
    model = SubspaceLabelPropagation().fit(DATA.X, y)
    assert list(model.classes_) == names
    assert_array_equal(model.transduction_, np.take(names, DATA.labels))


def test_signs_are_two_classes_with_a_warning():
    with pytest.warns(UserWarning, match="taken for a class"):
        model = SubspaceLabelPropagation().fit(DATA.X, np.where(DATA.labels, 1, -1))
    assert list(model.classes_) == [-1, 1]


def test_no_label_at_all_is_refused():
    with pytest.raises(ValueError, match="SubspaceClustering"):
        SubspaceLabelPropagation().fit(DATA.X, np.full(120, -1))


def test_a_graph_too_large_is_refused():
    with pytest.raises(MemoryError, match="predict the rest"):
        SubspaceLabelPropagation().fit(np.ones((2_000_000, 1)), np.zeros(2_000_000))


def test_faces_from_a_tenth_of_their_labels(shared_data, rng):
    data = shared_data("yaleb_48x42")
    X, truth = data["X"][:256] / 255, data["labels"][:256]
    y = np.where(rng.random(256) < 0.1, truth, -1)
    models = SubspaceLabelPropagation(), LabelSpreading("knn")
    ours, neighbours = (np.mean(model.fit(X, y).transduction_ != truth) for model in models)
    assert ours < min(0.1, neighbours / 3)
