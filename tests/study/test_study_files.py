import pytest

from compogen.errors import InputError
from compogen.study.document import built_in_studies
from compogen.study.grid import load_study

TEXT = """
seeds = [3]  # größer
[train]
steps = 10
[[models]]
name = "vae"
beta = [0, 4]
train.steps = 20
[[models]]
name = "el"
architecture = "burgess"
"""


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(TEXT, encoding="utf-8")
    return path


def summary(study):
    return [
        (variant.model.name, variant.model.options.get("beta"), variant.sections.train.steps)
        for variant in study.variants
    ]


@pytest.mark.parametrize("name", built_in_studies())
def test_every_built_in_study_loads(name):
    assert {"vae", "el"} <= {variant.model.name for variant in load_study(name).variants}


def test_a_list_sweeps_and_an_entry_overrides(file):
    assert summary(load_study(str(file))) == [("vae", 0, 20), ("vae", 4, 20), ("el", None, 10)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_is_the_same_study(file, encoding):
    clean = load_study(str(file))
    file.write_bytes(TEXT.replace("\n", "\r\n").encode(encoding))
    assert load_study(str(file)) == clean


def test_extends_merges_tables_and_replaces_lists(file, tmp_path):
    child = tmp_path / "child.toml"
    child.write_text('extends = "mine.toml"\n[train]\nbatch = 8\n[[models]]\nname = "tcvae"\n')
    (variant,) = load_study(str(child)).variants
    assert (variant.model.name, variant.sections.seeds) == ("tcvae", (3,))
    assert (variant.sections.train.steps, variant.sections.train.batch) == (10, 8)


def test_set_overrides_a_key_in_every_run(file):
    study = load_study(str(file), overrides=["train.steps=5", "models.architecture=base", "models.beta=2"])
    assert summary(study) == [("vae", 2, 5), ("el", None, 5)]
    assert {variant.model.architecture_label() for variant in study.variants} == {"base"}


def test_set_reaches_each_model_of_an_entry_that_names_several():
    variants = load_study(
        "paper", overrides=["models.architecture=base", "models.beta=2", "models.length=3"]
    ).variants
    options = {
        (variant.model.name, *map(variant.model.options.get, ("beta", "length"))) for variant in variants
    }
    assert options == {
        *((name, None, None) for name in ("oracle", "oracle-squared")),
        *((name, 2, None) for name in ("vae", "tcvae")),
        *((name, None, 3) for name in ("el", "el-fix", "el-fix-det")),
    }


def test_one_width_can_be_set_on_a_named_architecture(file):
    architecture = (
        load_study(str(file), overrides=["models.architecture.lstm=8"]).variants[-1].model.architecture
    )
    assert (architecture.conv, architecture.lstm) == ((32, 32, 64, 64), 8)


def test_a_path_is_taken_from_beside_the_study_file(file, tmp_path):
    (tmp_path / "data.npz").touch()
    file.write_text('data.name = "data.npz"\n' + TEXT, encoding="utf-8")
    assert load_study(str(file)).variants[0].dataset == str(tmp_path / "data.npz")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.stpes=5", "unknown key train.stpes; did you mean 'steps'?"),
        ("trian.steps=5", "did you mean 'train'?"),
        ("steps=5", "did you mean 'train.steps'?"),
        ("models.bta=1", "did you mean 'beta'?"),
        ("slurm.partiton=gpu", "did you mean 'partition'?"),
        ("train.steps=many", "train.steps should be a number"),
        ("train.steps=0", "train.steps should be greater than or equal to 1"),
        ("train.learning_rate=nan", "train.learning_rate should be a finite number"),
        ("train.optimiser=adma", "did you mean 'adam'?"),
        ("train.device=gpu", "train.device should be auto, cpu"),
        ("models.beta=-1", "models.beta should be greater than or equal to 0"),
        ("models.beta=[]", "models.beta is an empty list"),
        ("models.name=vea", "did you mean 'vae'?"),
        ("models.architecture=tabel1", "did you mean 'table1'?"),
        ("models.architecture.conv=[8, 8]", "models.architecture.conv has too few members"),
        ("evaluate.labels=500", "evaluate.labels should be a list"),
        ("evaluate.readouts=[linear]", "needs quotes"),
        ('evaluate.metrics=["mgi"]', "did you mean 'mig'?"),
        ("seeds=[]", "seeds should not be empty"),
        ("train=3", "train should be a table"),
        ("train.steps", "takes KEY=VALUE"),
    ],
)
def test_a_bad_setting_gets_one_line_that_names_it(file, override, message):
    with pytest.raises(InputError) as raised:
        load_study(str(file), overrides=[override])
    assert message in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[train\n", "is not valid TOML"),
        ('extends = "mine.toml"', "extends itself"),
        ('extends = "qiuck"', "did you mean 'quick'"),
        ("seeds = [0]", "the key models is missing"),
        ("[[models]]\nbeta = 1", "needs a name"),
        ('[[models]]\nname = "el"\nbeta = 1', "unknown key models.beta"),
        ('[models]\nname = "el"', r"\[\[models\]\]"),
    ],
)
def test_a_bad_file_is_refused(file, text, message):
    file.write_text(text)
    with pytest.raises(InputError, match=message):
        load_study(str(file))
