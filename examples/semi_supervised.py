"""Label handwritten digits from three known examples of each."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from lrsrr import SubspaceLabelPropagation

images, digits = load_digits(return_X_y=True)
X, truth, X_new, truth_new = images[:500], digits[:500], images[500:], digits[500:]
y = np.full(len(X), -1)  # -1 is unlabelled
y[:30] = truth[:30]

model = SubspaceLabelPropagation(random_state=0).fit(X, y)
alone = LogisticRegression(max_iter=1000).fit(X[:30], y[:30])

print("Accuracy on          unlabelled rows  new rows")
found = np.mean(model.transduction_[30:] == truth[30:])
print(f"label propagation    {found:15.1%}  {model.score(X_new, truth_new):8.1%}")
found = alone.score(X[30:], truth[30:])
print(f"the 30 labels alone  {found:15.1%}  {alone.score(X_new, truth_new):8.1%}")
