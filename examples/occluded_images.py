"""Classify handwritten digits that are partly hidden behind patches of photographs."""

import numpy as np
from scipy.ndimage import zoom
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifierCV

from lrsrr import LRSClassifier
from lrsrr.datasets import add_occlusions

digits = load_digits()
clean = zoom(digits.images, (1, 2, 2), order=1).reshape(-1, 256)
occluded = add_occlusions(clean, (16, 16), 6, content="photograph", random_state=0)
train, test = slice(0, None, 2), slice(1, None, 2)

# Both models learn from clean images, and meet occlusions only afterwards.
for model in RidgeClassifierCV(np.logspace(0, 5, 11)), LRSClassifier(image_shape=(16, 16)):
    model.fit(clean[train], digits.target[train])
    accuracy = model.score(occluded[test], digits.target[test])
    print(f"{type(model).__name__:<18} {accuracy:.1%} right")

flags, changed = model.flag_cells(occluded[test]), (occluded != clean)[test]
print(f"{flags[changed].mean():.0%} of the hidden pixels were found")
