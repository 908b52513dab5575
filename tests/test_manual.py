"""The examples and every code sample in the manual run as written."""

import re
import runpy
from pathlib import Path

import matplotlib
import pytest

matplotlib.use("Agg")
ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def samples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["example"])


# For each example, lines that it prints, with the range in which the marked figure must lie.
RESULTS = {
    "streaming_background": [(r"fitted once: (\S+)", 0.05, 1), (r"streamed: (\S+)", 0, 0.015)],
    "clustering": [(r"Found (\d+) sub", 6, 6), (r"On new rows: (\S+)%", 98, 100)],
    "custom_backend": [
        (r"depth 6: error (\S+), {'BlockKrylov':", 0, 1e-5),
        (r"depth 0: error (\S+), {'BlockKrylov>", 0, 1e-5),
    ],
    "occluded_images": [(r"CV +(\S+)% right", 0, 79), (r"LRSClassifier +(\S+)% right", 80, 100)],
    "plots": [(r"(\S+)% of the frames", 2, 6)],
    "semi_supervised": [(r"propagation +(\S+)%", 95, 100), (r"alone +(\S+)%", 0, 90)],
    "spiked_spectra": [(r"ridge +RMSE (\S+)", 0.1, 1), (r"LRSRegressor +RMSE (\S+)", 0, 0.01)],
    "video_background": [
        (r"median frame: F-measure (\S+)", 0, 0.5),
        (r"foreground_mask: F-measure (\S+)", 0.97, 1),
    ],
}


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_an_example_shows_what_it_is_meant_to(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    printed = capsys.readouterr().out
    for line, low, high in RESULTS[script.stem]:
        (figure,) = re.findall(line, printed)
        assert low <= float(figure) <= high, line


@pytest.mark.parametrize("page", list(filter(samples, PAGES)), ids=lambda path: path.stem)
def test_a_pages_samples_run(page):
    exec("\n".join(samples(page)), {"__name__": "__main__"})


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_a_pages_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert heading in [re.sub(r"[^\w-]", "", t.lower().replace(" ", "-")) for t in titles]
