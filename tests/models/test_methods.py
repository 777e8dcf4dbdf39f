"""What holds for every entry in the table of methods."""

import inspect

import pytest

from compogen.methods import METHODS, Option
from compogen.models import Model
from compogen.models.loading import find_class
from compogen.spec.model import ModelSpec, options_schema
from tests.models.helpers import TINY, check_bottleneck, make_run
from tests.train.runs import make_folder, run, weights


def spec_of(name, **options):
    return ModelSpec(name=name, architecture=TINY if METHODS[name].widths else None, options=options)


@pytest.mark.parametrize("name", METHODS)
def test_a_method_is_what_its_entry_says(name):
    method, kind = METHODS[name], find_class(spec_of(name))
    assert method.label
    assert method.summary.endswith(".")
    assert method.supervised == spec_of(name).supervised == (issubclass(kind, Model) and kind.supervised)
    assert not spec_of(name).untrained().supervised
    assert spec_of(name).identity()["options"] == {}
    parameters = inspect.signature(kind).parameters
    for key, option in method.options.items():
        assert parameters[key].default in (inspect.Parameter.empty, option.default)


@pytest.mark.parametrize("name", METHODS)
def test_a_method_trains_and_resumes_exactly(tmp_path, name):
    stopped = run(run(make_folder(tmp_path / "stopped", spec_of(name), steps=3), stop_after=2))
    assert weights(stopped) == weights(run(make_folder(tmp_path / "straight", spec_of(name), steps=3)))


@pytest.mark.parametrize("initialisation", ["default", "he", "pooled"])
@pytest.mark.parametrize(
    "name", [name for name in METHODS if not issubclass(find_class(spec_of(name)), Model)]
)
def test_a_bottleneck_keeps_its_contract(name, initialisation):
    spec = make_run(name, initialisation=initialisation)
    check_bottleneck(spec, None, channels=3)


def test_a_new_option_moves_no_id(monkeypatch):
    before = make_run("vae", beta=4)
    options = {**METHODS["vae"].options, "prior": Option("normal", choices=("normal", "laplace"))}
    monkeypatch.setitem(METHODS, "vae", METHODS["vae"]._replace(options=options))
    monkeypatch.setattr("compogen.spec.model.options_schema", options_schema.__wrapped__)
    reopened = type(before).model_validate(before.model_dump())
    assert reopened.model.options["prior"] == "normal"
    assert reopened.id == before.id != make_run("vae", beta=4, prior="laplace").id
