"""Pictures of a fit. Each function draws on the axes given, or on new ones, and returns them."""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError("lrsrr.plot needs matplotlib: pip install 'lrsrr[plot]'.") from error

from .fits import affinity, convergence
from .rows import decomposition, flag_overlay
from .tables import cell_map, flagged_cells

__all__ = ["affinity", "cell_map", "convergence", "decomposition", "flag_overlay", "flagged_cells"]
