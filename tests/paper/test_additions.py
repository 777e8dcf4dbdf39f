"""The paper speaks in a report of its own study, and in no other."""

import pytest

from compogen.paper import additions_for
from compogen.report import write_report
from tests.report.helpers import DSPRITES, control, outside, store, trained

SHORT = trained(steps=60)


def report(out, runs):
    folders = store(out, runs, light=True)
    return write_report(folders, out, files=False, additions=additions_for(folders))


def test_short_runs_are_said_to_be_so_wherever_their_numbers_go(tmp_path):
    written = report(tmp_path, [SHORT, control("chance")])
    caveat = "short runs, not the paper's: 60 steps, where the paper took 500,000"
    assert caveat in " ".join(written.headlines[0].notes)
    assert "NeurIPS 2022" in written.page.read_text()
    for name in ("headline", "differences", "reconstruction", "table4", "claims", "claim1"):
        assert caveat in (tmp_path / f"tables/{name}-dsprites-random-0-1.tex").read_text()


@pytest.mark.parametrize(
    "runs",
    [
        [outside("vae"), control("oracle")],
        [SHORT, SHORT.replace(model=SHORT.model.model_copy(update={"name": "mine", "digest": "abc"}))],
        [trained(steps=60, data=DSPRITES.model_copy(update={"name": "faces"}))],
    ],
    ids=["outside model", "own bottleneck", "own data"],
)
def test_a_report_of_a_users_own_work_never_mentions_the_paper(tmp_path, runs):
    written = report(tmp_path, runs)
    for file in (written.page, *tmp_path.glob("tables/*")):
        assert "the paper" not in file.read_text().lower()
