"""Robust regression and low-rank representation for data with gross errors."""

import lazy_loader

# The names are listed in __init__.pyi. A script pays only for the models that it uses.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
