"""The linear map from cleaned rows: the ridge path, robust losses, intervals and probabilities."""

from .intervals import Intervals
from .labels import LabelModel
from .prediction import Fallback

__all__ = ["Fallback", "Intervals", "LabelModel"]
