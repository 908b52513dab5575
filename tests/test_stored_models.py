"""Models pickled by a release must open whole in every later one.

Never regenerate a stored file. For a new release or estimator, add the missing ones with
`python tests/test_stored_models.py`.
"""

import pickle
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from estimator_cases import ESTIMATORS, answer, example, fit

STORED = Path(__file__).parent / "stored"
FILES = sorted(STORED.glob("*/*.pickle"))


def test_every_estimator_has_a_stored_model():
    assert {path.stem for path in FILES} == {kind.__name__ for kind in ESTIMATORS}


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_stored_model_gives_its_old_answer(path):
    model, X, expected = pickle.loads(path.read_bytes())
    if path.parent.name == "0.1.0" and hasattr(model, "cleaner_"):  # Its repairs are made anew.
        assert np.linalg.norm(answer(model, X) - expected) < 0.1 * np.linalg.norm(
            expected - expected.mean(axis=0)
        )
    else:
        np.testing.assert_allclose(answer(model, X), expected, rtol=1e-6, atol=1e-8)
    # Anything that a model fitted today has, the stored one must have too.
    assert set(vars(model)) >= set(vars(fit(type(model), *example())))


def test_a_cleaner_from_the_first_release_predicts_new_rows_as_well_as_it_did():
    cases = pickle.loads((STORED / "0.1.0-held-out.pickle").read_bytes())
    ratios = [np.linalg.norm(answer(model, X) - y) / old for model, X, y, old in cases.values()]
    assert max(ratios) < 1.1  # Each case has only 60 to 100 rows.
    assert np.mean(ratios) < 1.02


class _Raw(pickle.Unpickler):
    """Reads lrsrr's objects as bare attributes, with no migration."""

    def find_class(self, module, name):
        found = super().find_class(module, name)
        return type(name, (), {}) if hasattr(found, "fit") or name == "Cleaner" else found


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_every_stored_array_survives(path):
    with path.open("rb") as file:
        pairs = [(_Raw(file).load()[0], pickle.loads(path.read_bytes())[0])]
    if hasattr(pairs[0][0], "cleaner_"):
        pairs.append([model.cleaner_ for model in pairs[0]])
    # Cutoffs become `susceptibility`, and the other three followed from them.
    converted = {"cutoffs", "levels", "scales", "strictness"}
    for stored, opened in pairs:
        for name, value in vars(stored).items():
            if isinstance(value, np.ndarray | float) and name not in converted:
                np.testing.assert_array_equal(getattr(opened, name), value)


if __name__ == "__main__":
    folder = STORED / version("lrsrr")
    folder.mkdir(parents=True, exist_ok=True)
    X, labels = example()
    for kind in ESTIMATORS:
        if not (path := folder / f"{kind.__name__}.pickle").exists():
            model = fit(kind, X, labels)
            path.write_bytes(pickle.dumps((model, X, answer(model, X)), protocol=5))
