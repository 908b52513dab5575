import re
import sys

from lrsrr import RobustPCA
from lrsrr.__main__ import N_TEST, PURSUIT_PENALTY, film, main
from lrsrr.metrics import relative_error


def test_the_demo_needs_no_extras_and_beats_a_tuned_rival(monkeypatch, capsys):
    for name in ["matplotlib", "skimage", "lrsrr.plot", *sys.modules]:
        if name.startswith(("matplotlib", "skimage", "lrsrr.plot")):
            monkeypatch.setitem(sys.modules, name, None)
    main([])
    lines = re.findall(r"^(.+?)  +([\d.]+)%$", capsys.readouterr().out, re.M)
    errors = {name: float(percent) / 100 for name, percent in lines}
    assert errors["lrsrr"] < errors["Robust PCA, tuned"] / 2

    clean, X, _ = film()
    for factor in 0.9, 1.1:
        pursued = RobustPCA(factor * PURSUIT_PENALTY).fit(X).low_rank_
        assert relative_error(clean[:N_TEST], pursued[:N_TEST]) > errors["Robust PCA, tuned"]
