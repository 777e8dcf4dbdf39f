"""The paper speaks in a report of its own study, and in no other."""

import pytest

from compogen.paper import additions_for
from compogen.report import write_report
from tests.report.helpers import DSPRITES, LITTLE, control, outside, store, trained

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


def test_the_papers_data_comes_before_a_stand_in(tmp_path):
    stand_in = trained(
        data=DSPRITES.model_copy(update={"name": "colour-sprites", "fingerprint": "feedfacefeedface"})
    )
    titles = [table.title for table in report(tmp_path, [stand_in, SHORT]).headlines]
    assert [title.partition(",")[0] for title in titles] == ["dsprites", "colour-sprites"]


def test_runs_without_the_papers_readouts_get_no_chapter_of_empty_claims(tmp_path):
    probed = trained(evaluate=LITTLE.model_copy(update={"readouts": ("probe",)}))
    page = report(tmp_path, [probed]).page.read_text()
    assert [word for word in ('id="paper"', "not run<", "trees") if word in page] == []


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
