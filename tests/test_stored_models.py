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
    np.testing.assert_allclose(answer(model, X), expected, rtol=1e-6, atol=1e-8)
    # Anything that a model fitted today has, the stored one must have too.
    assert set(vars(model)) >= set(vars(fit(type(model), *example())))


if __name__ == "__main__":
    folder = STORED / version("lrsrr")
    folder.mkdir(parents=True, exist_ok=True)
    X, labels = example()
    for kind in ESTIMATORS:
        if not (path := folder / f"{kind.__name__}.pickle").exists():
            model = fit(kind, X, labels)
            path.write_bytes(pickle.dumps((model, X, answer(model, X)), protocol=5))
