from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from lrsrr import Solver, Status
from lrsrr.solver import Balanced, Bounds, Growing, Iteration, Method, Residuals


class Halving(Method):
    """Minimises 1 + x by halving x. Its residuals may lie; its gap cannot."""

    schedule = Growing(1.0, 2.0, cap=8.0)

    def __init__(self, problem, run):
        self.problem, self.convex = problem, problem.convex
        self.x = run.warm_start.variables["x"] if run.warm_start else problem.start

    def sweep(self, penalty):
        self.x /= 2
        return Residuals(self.x * self.problem.honesty, 0.0)

    def bounds(self):
        return Bounds(1 + self.x, 1.0 if self.convex else None)

    def variables(self):
        return {"x": self.x}


@dataclass
class Toy:
    start: float = 1.0
    convex: bool = True
    honesty: float = 1.0
    methods = {"auto": Halving}


def test_a_convex_run_stops_on_the_gap_even_if_the_residuals_vanish():
    result = Solver(tol=1e-6).solve(Toy(honesty=0.0))
    assert result.status is Status.CONVERGED
    assert 0 < result.gap <= 1e-6


def test_a_nonconvex_run_stops_on_the_residuals_and_has_no_gap():
    result = Solver(tol=1e-3).solve(Toy(convex=False))
    assert (result.n_iter, result.gap) == (10, None)


def test_the_history_has_a_line_for_each_sweep():
    history = Solver(tol=1e-2).solve(Toy(convex=False)).history
    assert tuple(history) == Iteration._fields
    assert history["penalty"].tolist() == [1, 2, 4, 8, 8, 8, 8]
    assert (np.diff(history["seconds"]) >= 0).all()


def test_running_out_of_iterations_warns_and_names_the_parameter():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        result = Solver(max_iter=3).solve(Toy())
    assert (result.status, result.objective) == (Status.MAX_ITER, 1.125)


def test_a_callback_can_stop_the_run():
    result = Solver(callback=lambda iteration: iteration.number == 2).solve(Toy())
    assert (result.status, result.n_iter) == (Status.STOPPED, 2)


def test_a_warm_start_continues_from_the_result():
    first = Solver(tol=1e-3).solve(Toy(convex=False))
    assert Solver(tol=1e-3).solve(Toy(convex=False), warm_start=first).n_iter == 1


def test_verbose_draws_a_bar_and_the_default_is_silent(capsys):
    Solver().solve(Toy())
    assert capsys.readouterr() == ("", "")
    Solver(verbose=True).solve(Toy())
    assert "sweep" in capsys.readouterr().err


def test_overflow_is_an_error():
    with pytest.raises(FloatingPointError):
        Solver().solve(Toy(start=np.inf))


@pytest.mark.parametrize(
    "setting", [{"method": "ladmap"}, {"svd": "qr"}, {"tol": 0}, {"max_iter": 0}, {"callback": 1}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Solver(**setting).solve(Toy())


def test_solving_leaves_the_solver_unchanged():
    solver = Solver(svd="randomized")
    solver.solve(Toy())
    assert vars(solver) == vars(clone(solver))


@pytest.mark.parametrize(("primal", "expected"), [(10.0, 2.0), (1.0, 1.0), (0.1, 0.5)])
def test_the_balanced_schedule_follows_the_larger_residual(primal, expected):
    assert Balanced(1.0).after(Iteration(1, primal, 1.0, 0, 0, 1.0, "", 0, 0)) == expected


@pytest.mark.parametrize(("primal", "expected"), [(10.0, 1.5), (0.1, 0.75)])
def test_the_balanced_schedule_keeps_within_its_limits(primal, expected):
    schedule = Balanced(1.0, floor=0.75, cap=1.5)
    assert schedule.after(Iteration(1, primal, 1.0, 0, 0, 1.0, "", 0, 0)) == expected


def test_verbose_needs_no_console(monkeypatch):
    monkeypatch.setattr("sys.stderr", None)
    assert Solver(verbose=True).solve(Toy()).status is Status.CONVERGED
