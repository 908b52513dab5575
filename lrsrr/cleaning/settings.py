"""The model's priors, and the constants of the search for a row's posterior."""

from typing import NamedTuple


class Settings(NamedTuple):
    """The constants of a `Cleaner`, which keeps its own copy.

    `benchmarks/constants.py` halves and doubles each of them.
    """

    # Coding a row.
    #: Steps for a model with no signal. Each tenfold of signal over noise adds one.
    steps: int = 8
    #: The factor on a column's variance when its cells are first judged, by that alone.
    first_scale: float = 4.0
    #: The factor on the row's scale in each of the first two thirds of the steps.
    cooling: float = 0.5
    #: The number of cells that the expected scale counts for, beside the row's own.
    scale_prior: float = 8.0
    #: The error rate at which a row is first judged, and at which learning begins.
    first_rate: float = 0.08
    #: A row's error rate over its share of wrong cells. Below 1, false alarms die out.
    contagion: float = 0.5
    #: The wrong cells that a row may have without raising its error rate.
    chance: float = 2.0
    #: The share of new cells that a model of clean rows expects to be wrong.
    least_rate: float = 1e-4
    #: The deviations beyond which a residual, or a column's range, is not believed.
    reach: float = 10.0

    # Occluded regions.
    #: The log-odds that a pixel is occluded, before its value and texture are seen.
    region_odds: float = 0.27
    #: The share of a cell's whole variance that is unknown inside a region.
    doubt: float = 0.06
    #: The most log-odds that one pixel may give, so that a speck makes no region.
    most_evidence: float = 2.5
    #: The log-likelihood that a unit length of boundary costs, where the image is even.
    boundary: float = 3.6
    #: The step between neighbours, over the range of the pixels, that halves that cost.
    contrast: float = 0.5
    #: The cost of a unit length of the frame.
    frame: float = 2.0
    #: The share that counts of what an occluder gains by being evenly bright.
    evenness: float = 0.7
    #: The log-likelihood that each pixel of an occluder is allowed in place of the rest.
    allowance: float = 0.2
    #: The number of leading components that outline a region.
    outline_rank: int = 64
    #: The gain in log-likelihood, for each pixel, needed to find regions if training had none.
    price: float = 0.25

    # Learning.
    #: The noise first assumed, in spreads. A rare true value must be seen to be predicted.
    first_noise: float = 10.0
    #: The most components to keep, unless over half of them are strong.
    components: int = 160
    #: The most that a left-out cell's variance may be, over its column's noise.
    most_inflation: float = 3.0
    #: A strong component's variance, over what noise adds to it.
    strong: float = 10.0
    #: The multiple of the usual noise variance beyond which a row loses weight.
    wild_row: float = 9.0
    #: The deviations of the log distance beyond which a training row is not ordinary.
    fence: float = 5.0
    #: The share of errors expected to be wild, even if none was.
    least_wild_share: float = 0.1
    #: The share of the noise that keeps heavy tails while errors are common.
    least_tail_share: float = 0.03
    #: The number of cells that the other columns' profile counts for.
    profile_prior: float = 10.0
    #: The least variance in a column's profile, over its mean.
    profile_floor: float = 0.01
    #: Steps for a row whose search goes on from where the last round left it.
    later_steps: int = 2
