"""Keep a live camera's background up to date, one frame at a time."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_sample_image

from lrsrr import CellCleaner

rng = np.random.default_rng(0)
scene = load_sample_image("china.jpg")[::12, ::12].mean(axis=2) / 255
y, x = np.indices(scene.shape)


def film(number):
    """Return a frame and its background, as rows. Birds pass, dusk falls, and a sign goes up."""
    background = scene * (1 - number / 300 * x / x.max())
    if number > 30:
        background[20:28, 36:48] = 0.9
    row, column = rng.uniform(4, np.subtract(scene.shape, 4)) if number < 120 else (8, 34)
    frame = np.where(np.hypot(y - row, x - column) < 4, rng.uniform(0, 0.3), background)
    return (frame + rng.normal(0, 0.01, scene.shape)).reshape(1, -1), background.reshape(1, -1)


# A few atoms are enough for the light and the sign.
first = np.vstack([film(number)[0] for number in range(24)])
frozen = CellCleaner(image_shape=scene.shape, n_atoms=4).fit(first)
live = CellCleaner(image_shape=scene.shape, n_atoms=4).partial_fit(first)
for number in range(24, 120):
    live.partial_fit(film(number)[0])

frame, background = film(120)
pictures = {"frame 120": frame, "fitted once": frozen.transform(frame)}
pictures["streamed"] = live.transform(frame)
_, axes = plt.subplots(1, 3, figsize=(9, 2.4), layout="constrained")
for panel, (title, picture) in zip(axes, pictures.items(), strict=True):
    print(f"{title}: {np.sqrt(np.mean((picture - background) ** 2)):.3f} from the background")
    panel.imshow(picture.reshape(scene.shape), cmap="gray", vmin=0, vmax=1)
    panel.set(title=title, xticks=[], yticks=[])
plt.show()
