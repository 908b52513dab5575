"""Separate what moves in a video from a background under changing light."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_sample_image

from lrsrr import RobustPCA
from lrsrr.metrics import relative_error

# Film a photograph for 120 frames. The light drifts across it, and two discs fly past.
scene = load_sample_image("china.jpg")[::6, ::6].mean(axis=2) / 255
y, x = np.indices(scene.shape)
time = np.linspace(0, 1, 120)[:, None, None]
background = scene * (0.8 + 0.2 * np.sin(7 * time) * x / x.max())
first = np.hypot(x - time * x.max(), y - 50) < 6
second = np.hypot(x - (1 - time) * x.max(), y - 20 - 12 * np.sin(9 * time)) < 5
video = np.where(first, 1.0, np.where(second, 0.0, background))

# A frame is a row. Fit on the even frames; `transform` handles those that it has not seen.
frames = video.reshape(len(video), -1)
model = RobustPCA().fit(frames[::2])
found = model.transform(frames[1::2]).reshape(-1, *scene.shape)

print(f"rank {len(model.components_)} after {model.n_iter_} iterations")
median = np.broadcast_to(np.median(video, axis=0), found.shape)
for name, estimate in ("the median frame", median), ("RobustPCA", found):
    print(f"error of {name}: {relative_error(background[1::2], estimate):.1e}")

frame = video[1::2][20]
pictures = {"frame": frame, "background": found[20], "foreground": abs(frame - found[20])}
_, axes = plt.subplots(1, 3, figsize=(9, 2.4), layout="constrained")
for panel, (title, picture) in zip(axes, pictures.items(), strict=True):
    panel.imshow(picture, cmap="gray", vmin=0, vmax=1)
    panel.set(title=title, xticks=[], yticks=[])
plt.show()
