import re
import sys

from lrsrr import RobustPCA
from lrsrr.__main__ import N_TEST, PURSUIT_PENALTY, film, main, save_picture
from lrsrr.metrics import relative_error


def test_the_demo_needs_no_extras_and_beats_a_tuned_rival(monkeypatch, capsys):
    for name in ["matplotlib", "skimage", "lrsrr.plot", *sys.modules]:
        if name.startswith(("matplotlib", "skimage", "lrsrr.plot")):
            monkeypatch.setitem(sys.modules, name, None)
    main([])
    printed = capsys.readouterr().out
    shifts = dict(re.findall(r"^(\w+) +([\d.]+) +[\d.]+s$", printed, re.M))
    assert float(shifts["LRSRegressor"]) < float(shifts["RidgeCV"]) / 5
    lines = re.findall(r"^(.+?)  +([\d.]+)%$", printed, re.M)
    errors = {name: float(percent) / 100 for name, percent in lines}
    assert errors["lrsrr"] < errors["Robust PCA, tuned"] / 2

    clean, X, _ = film()
    for factor in 0.9, 1.1:
        pursued = RobustPCA(factor * PURSUIT_PENALTY).fit(X).low_rank_
        assert relative_error(clean[:N_TEST], pursued[:N_TEST]) > errors["Robust PCA, tuned"]


def test_the_demos_picture_is_saved(tmp_path):
    clean, X, _ = film()
    save_picture({"Damaged": X, "Truth": clean}, tmp_path / "demo.png")
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")
