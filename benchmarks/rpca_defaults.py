"""What `RobustPCA()` gains over plain pursuit at the textbook weight."""

from benchmarks.common import data_parser, print_table
from benchmarks.real_sets import DEVELOPMENT
from lrsrr import RobustPCA
from lrsrr.datasets import add_spikes, drop_cells, make_subspaces
from lrsrr.metrics import relative_error

REAL = "corn", "tecator", "octane", "mortality", "philips", "yaleb_large"


def cases(folder):
    """Yield a name, X, the truth, and the centre about which the error is relative."""
    data = make_subspaces(300, 100, n_subspaces=1, rank=5, noise=0.01, random_state=0)
    yield "rank 5, 70% missing", drop_cells(data.clean, 0.7, random_state=0), data.clean, 0
    yield "rank 5, 1% noise", data.X, data.clean, 0
    for name in REAL:
        clean = DEVELOPMENT[name](folder).X
        X = drop_cells(add_spikes(clean, random_state=0), 0.1, random_state=1)
        yield name, X, clean, clean.mean(axis=0)


def row(name, X, clean, centre):
    models = (RobustPCA(weight, random_state=0).fit(X) for weight in (max(X.shape) ** -0.5, "auto"))
    return name, *(
        f"{relative_error(clean - centre, model.low_rank_ - centre):.2g} ({len(model.components_)})"
        for model in models
    )


if __name__ == "__main__":
    found = cases(data_parser(__doc__).parse_args().data)
    print_table(["Data", "Pursuit", "Default"], (row(*case) for case in found))
