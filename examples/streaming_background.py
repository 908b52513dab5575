"""Keep a live camera's background up to date, one frame at a time."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_sample_image

from lrsrr import CellCleaner

rng = np.random.default_rng(0)
scene = load_sample_image("china.jpg")[::14, ::14].mean(axis=2) / 255
y, x = np.indices(scene.shape)


def film(number):
    """Return a frame as a row, and its background. Dusk falls from the right, and birds pass."""
    background = scene * (1 - number / 250 * (x / x.max()) ** 2)
    bird = np.hypot(x - 3 * number % x.max(), y - 7 * number % y.max()) < 4
    frame = np.where(bird, rng.random(), background) + rng.normal(0, 0.01, scene.shape)
    return frame.reshape(1, -1), background.reshape(1, -1)


first = np.vstack([film(number)[0] for number in range(20)])
live = CellCleaner(image_shape=scene.shape, n_subspaces=1).partial_fit(first)
frozen = CellCleaner(image_shape=scene.shape, n_subspaces=1).fit(first)
for number in range(20, 150):
    live.partial_fit(film(number)[0])

frame, background = film(150)
pictures = {
    "frame 150": frame,
    "fit once": frozen.transform(frame),
    "streamed": live.transform(frame),
}
_, axes = plt.subplots(1, 3, figsize=(9, 2.4), layout="constrained")
for panel, (title, picture) in zip(axes, pictures.items(), strict=True):
    print(f"{title}: {np.sqrt(np.mean((picture - background) ** 2)):.3f} from the background")
    panel.imshow(picture.reshape(scene.shape), cmap="gray", vmin=0, vmax=1)
    panel.set(title=title, xticks=[], yticks=[])
plt.show()
