"""The only outer loop: penalty schedule, stopping, history and progress."""

import math
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from numbers import Integral, Real

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval

from ..backends import Backend, resolve
from ..devices import full_precision
from ..threads import kept_helpers
from .method import Bounds, Method, Problem, Run
from .result import Iteration, Result, Status

_LONGEST_WAIT = 10  # iterations between evaluations of the gap


class Solver(BaseEstimator):
    """Settings for solving a problem from `lrsrr.problems`.

    Parameters
    ----------
    svd : {"auto", "full", "arpack", "randomized", "gram", "subspace"} or Backend
        How singular values are thresholded.
    method : {"auto", "ladmap"}
        "auto" is the fastest sound algorithm for the problem; "ladmap" is the papers' algorithm.
    tol : float, optional
        The relative duality gap at which a convex problem stops, or the relative residuals at
        which any other does. By default, the method's own.
    max_iter : int, optional
        By default, the method's own.
    verbose : bool
        Show a progress bar.
    callback : callable, optional
        Called with each `lrsrr.solver.Iteration`. A true return value ends the run.

    Examples
    --------
    >>> import numpy as np
    >>> from lrsrr import Solver
    >>> from lrsrr.problems import RobustPCAProblem
    >>> X = np.ones((20, 20)) + 9 * np.eye(20)
    >>> result = Solver(svd="full").solve(RobustPCAProblem(X, noise_penalty=0.2))
    >>> print(result.status, round(result.objective))
    converged 56
    """

    _parameter_constraints = {
        "method": [str],
        "tol": [Interval(Real, 0, None, closed="neither"), None],
        "max_iter": [Interval(Integral, 1, None, closed="left"), None],
        "verbose": ["verbose"],
        "callback": [callable, None],
    }

    def __init__(
        self,
        svd: str | Backend = "auto",
        method: str = "auto",
        tol: float | None = None,
        max_iter: int | None = None,
        verbose: bool = False,
        callback: Callable[[Iteration], bool | None] | None = None,
    ) -> None:
        self.svd = svd
        self.method = method
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose
        self.callback = callback

    def solve(
        self,
        problem: Problem,
        *,
        warm_start: Result | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> Result:
        """Solve `problem`.

        `warm_start` is the result of a similar problem, by the same method. LRS-RR resumes from
        it if the numbers of rows and atoms are the same; the other problems keep their own starts.
        """
        self._validate_params()
        if self.method not in problem.methods:
            raise ValueError(
                f"method must be one of {sorted(problem.methods)} for "
                f"{type(problem).__name__}, not {self.method!r}."
            )
        began = time.perf_counter()
        run = Run(resolve(self.svd), generator(random_state), warm_start)
        with full_precision(getattr(problem, "X", None)), kept_helpers():
            method = problem.methods[self.method](problem, run)
            status, bounds, history = self._iterate(method, run, began)
            variables = method.variables()
        if status is Status.MAX_ITER:
            last = history[-1]
            left = max(last.primal, last.dual) if bounds.gap is None else bounds.gap
            warnings.warn(
                f"{type(problem).__name__} did not converge in {last.number} iterations: the "
                f"{'duality gap' if method.convex else 'residual'} is {left:.1e}. "
                "Raise max_iter or tol in Solver.",
                ConvergenceWarning,
                stacklevel=2,
            )
        columns = map(np.array, zip(*history, strict=True))
        table = dict(zip(Iteration._fields, columns, strict=True))
        return Result(variables, status, len(history), bounds.objective, bounds.gap, table)

    def _iterate(
        self, method: Method, run: Run, began: float
    ) -> tuple[Status, Bounds, list[Iteration]]:
        tol, penalty = self.tol or method.tol, method.schedule.start
        history: list[Iteration] = []
        status, bounds, next_check = Status.MAX_ITER, None, 0
        for number in self._count(self.max_iter or method.max_iter):
            residuals = method.sweep(penalty)
            if not math.isfinite(sum(residuals)):
                raise FloatingPointError("The iterates overflowed. Rescale the data or weights.")
            due = number >= next_check and method.nearly_done(residuals, tol)
            bounds = method.bounds() if due else None
            gap = bounds.gap if bounds else None
            history.append(_record(number, residuals, gap, penalty, run, began))
            stopped = self.callback is not None and self.callback(history[-1])
            if bounds and (gap is None or gap <= tol):
                status = Status.CONVERGED
                break
            if stopped:
                status = Status.STOPPED
                break
            if gap is not None:  # The gap is dear, so look less often the larger it is.
                next_check = number + min(_LONGEST_WAIT, math.ceil(math.log2(min(gap / tol, 1e9))))
            penalty = method.schedule.after(history[-1])
        bounds = bounds or method.bounds()
        if status is Status.MAX_ITER and bounds.gap is not None and bounds.gap <= tol:
            status = Status.CONVERGED
        return status, bounds, history

    def _count(self, limit: int) -> Iterator[int]:
        if not self.verbose or sys.stderr is None:  # A windowed program has no console.
            return iter(range(1, limit + 1))
        from tqdm import trange  # Kept out of start-up.

        return iter(trange(1, limit + 1, desc="lrsrr", unit="sweep"))


def generator(
    random_state: int | np.random.RandomState | np.random.Generator | None,
) -> np.random.Generator:
    """Turn scikit-learn's kind of seed into a generator. None draws on `np.random`'s state."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        random_state = check_random_state(random_state).randint(2**31 - 1)
    return np.random.default_rng(random_state)


def _record(
    number: int,
    residuals: tuple[float, float],
    gap: float | None,
    penalty: float,
    run: Run,
    began: float,
) -> Iteration:
    terms = run.thresholders
    return Iteration(
        number,
        primal=float(residuals[0]),
        dual=float(residuals[1]),
        gap=math.nan if gap is None else gap,
        rank=terms[0].rank if terms else 0,
        penalty=float(penalty),
        backend="+".join(dict.fromkeys(term.used for term in terms if term.used)),
        seconds=time.perf_counter() - began,
        svt_seconds=sum(term.seconds for term in terms),
    )
