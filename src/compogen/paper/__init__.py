"""The tables, figures and claims of Xu, Niethammer and Raffel (NeurIPS 2022), as additions to a report."""

from collections.abc import Sequence
from functools import partial

from compogen.data import BUILT_IN_NAMES
from compogen.paper.experiments import FAMILY_NAMES, PAPER_DATA, paper_results
from compogen.paper.figures import all_figures, figures_section
from compogen.paper.findings import all_findings, claims_section, links_to_claims
from compogen.paper.recipe import recipe_notes
from compogen.paper.tables import tables_section
from compogen.report.results import SplitResults
from compogen.report.sections import NO_ADDITIONS, Additions, Section
from compogen.store.folder import RunFolder

_CITATION = (
    "“The paper” is Xu, Niethammer and Raffel, “Compositional Generalization in Unsupervised Compositional "
    "Representation Learning: A Study on Disentanglement and Emergent Language”, NeurIPS 2022. Tables and figures "
    "are numbered as in its supplement."
)


def additions_for(folders: Sequence[RunFolder]) -> Additions:
    """The paper speaks only of its own models on built-in data. A user's model has a digest, whatever its name."""
    runs = [folder.run for folder in folders]
    models = [run.model for run in runs if run.kind != "control"]
    its_models = all(model.name in FAMILY_NAMES and model.digest is None for model in models)
    built_in_data = all(
        run.data.name in BUILT_IN_NAMES and not run.data.split.startswith("rotate:") for run in runs
    )
    return Additions(recipe_notes, _chapters, PAPER_DATA) if its_models and built_in_data else NO_ADDITIONS


def _chapters(splits: Sequence[SplitResults]) -> list[Section]:
    found = paper_results(splits)
    findings, charts = all_findings(found), all_figures(found)
    links = partial(links_to_claims, findings)
    sections = claims_section(findings, charts), tables_section(found, links), figures_section(charts, links)
    return [Section("paper", "The paper's study", _CITATION, *sections)]
