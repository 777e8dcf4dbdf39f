"""A user's own bottleneck: how it is loaded, and each way to break the contract."""

import re

import pytest
import torch

from compogen.errors import InputError
from compogen.models.outside import describe
from tests.helpers import FSQ
from tests.models.helpers import build, check_bottleneck, make_run

TEMPLATE = """\
import random
import torch
from torch import nn
from compogen import Bottleneck, Encoded, Tokens

class Mine(Bottleneck):
    def __init__(self, features, *, width=4):
        super().__init__(features)
        self.down, self.up = nn.Linear(features, width), nn.Linear(width, features)
        {init}

    def forward(self, pre):
        z = self.down(pre)
        {forward}
        return Encoded(z, self.up(z))
"""


def run_for(file, name="Mine", **options):
    return make_run(name, digest=describe(f"{file}:{name}")[2], **options)


@pytest.fixture
def write(tmp_path):
    def write(init="", forward="", source=None):
        (tmp_path / "mine.py").write_text(source or TEMPLATE.format(init=init, forward=forward))
        return tmp_path / "mine.py"

    return write


def refusal(file, name="Mine", **options):
    with pytest.raises(InputError) as caught:
        check_bottleneck(run_for(file, name, **options), file, channels=1)
    assert "\n" not in str(caught.value)
    assert file.name in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("init", "forward"),
    [
        ("", ""),
        ("self.drop = nn.Dropout()", "z = self.drop(z)"),
        ("self.norm = nn.BatchNorm1d(width)", "z = self.norm(z)"),
        (
            "self.register_buffer('steps', torch.zeros(()))",
            "self.steps += self.training; z = z * (1 + self.steps)",
        ),
        ("", "return Encoded(z, self.up(z), z.square().mean() / self.n_train, {'size': z.norm()})"),
    ],
)
def test_sound_bottlenecks_pass_and_leave_the_generator_alone(write, init, forward):
    file, state = write(init, forward), torch.get_rng_state()
    check_bottleneck(run_for(file), file, channels=3)
    assert torch.equal(torch.get_rng_state(), state)


IDS = "return Encoded(torch.tensor([{}] * len(z)), self.up(z))"
BREACHES = [
    ("", "return z", "must return compogen.Encoded"),
    ("", "return Encoded(z, z)", "`post` as a tensor of shape (11, 128), not one of shape (11, 4)"),
    ("", "return Encoded(z, self.up(z).double())", "`post` as torch.float32"),
    ("", "return Encoded(z[:, 0], self.up(z))", "`latent` as a tensor of shape (11, width)"),
    ("", "return Encoded(z, self.up(z), loss=z.sum(dim=1))", "`loss` as a tensor of one number"),
    ("", "return Encoded(z, self.up(z), diagnostics={'loss': z.sum()})", "cannot name a diagnostic 'loss'"),
    ("", "return Encoded(z, self.up(z), diagnostics={'size': z})", "`size` as a tensor of one number"),
    ("", "return Encoded(z, self.up(z), diagnostics=[z.sum()])", "`diagnostics` as a dict"),
    ("", "z = z / 0", "NaN or infinite values"),
    ("", "z = z + (0 * z).sqrt()", "NaN or infinite gradient"),
    ("", "z = z.detach()", "no gradient to the encoder"),
    ("", "z = z.round()", "straight-through"),
    ("", "z = self.down(pre.add_(1))", "changes `pre` in place"),
    ("", "z = z + (not self.training) * random.SystemRandom().random()", "two results for one input"),
    ("", "z = z - z.mean(dim=0)", "depend on the rest of its batch"),
    ("", "return Encoded(z[:, : len(z)], self.up(z))", "width depends on the batch"),
    ("", "z = z + self.training * random.SystemRandom().random()", "trains differently each time"),
    ("self.seen = []", "self.seen += [1] * self.training; z = z + len(self.seen)", "would not resume"),
    (
        "nn.init.constant_(self.up.bias, random.SystemRandom().random())",
        "",
        "a different 'bottleneck.up.bias' each time",
    ),
    ("nn.init.constant_(self.up.bias, torch.nan)", "", "starts with NaN in 'bottleneck.up.bias'"),
    ("self.down = nn.LazyLinear(width)", "", "not a finished tensor"),
    ("self.down.bfloat16()", "", "train.precision"),
    ("self.decode = lambda latent: latent", "", "`decode(latent)` as a tensor of shape"),
    ("self.tokens = 5", "", "must set `tokens` to compogen.Tokens"),
    ("self.tokens = Tokens(5)", "", "must hold integer ids"),
    ("self.tokens = Tokens(5)", IDS.format([1, 5]), "ids from 1 to 5, outside 0 to 4"),
    ("self.tokens = Tokens(5)", IDS.format([1, 0, 2]), "other tokens after its end token"),
    ("1 / 0", "", "line 10: Mine.__init__ raised ZeroDivisionError"),
    ("", "z = z @ z", "line 14: Mine raised RuntimeError"),
    ("", "z = = z", "line 14: importing it raised SyntaxError"),
]


@pytest.mark.parametrize(("init", "forward", "said"), BREACHES, ids=[said for *_, said in BREACHES])
def test_the_check_names_each_breach(write, init, forward, said):
    assert said in refusal(write(init, forward))


def test_a_wrong_class_or_option_gets_the_nearest_right_one(write):
    assert "did you mean 'Mine'?" in refusal(write(), "Mien")
    assert "did you mean 'width'?" in refusal(write(), widht=3)
    assert "subclass of compogen.Bottleneck" in refusal(write(source="class Mine: pass"))
    assert "No module named 'absent'" in refusal(write(source="import absent"))
    source = TEMPLATE.format(init="", forward="")
    assert "needs the option 'width'" in refusal(write(source=source.replace("width=4", "width")))
    assert "number of features first" in refusal(write(source=source.replace("self, features,", "self,")))


@pytest.mark.parametrize(
    ("reference", "said"),
    [
        ("mine.py", "FILE.py:CLASS"),
        ("mine.py:", "FILE.py:CLASS"),
        ("absent.py:A", "cannot read"),
    ],
)
def test_a_wrong_reference(reference, said):
    with pytest.raises(InputError, match=re.escape(said)):
        describe(reference)


def test_describing_a_file_does_not_run_it(write):
    assert describe(f"{write(source='raise SystemExit')}:Mine")[1] == "Mine"


def test_a_run_takes_only_the_file_that_it_was_set_up_with(write):
    run = run_for(write(), width=3)
    assert build(run, file=write()).bottleneck.down.out_features == 3
    with pytest.raises(InputError, match="name its file"):
        build(run)
    with pytest.raises(InputError, match="has changed since"):
        build(run, file=write(forward="z = 2 * z"))


def test_a_file_saved_on_windows_is_the_same_file(write):
    file = write()
    run = run_for(file)
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert run_for(file).id == run.id
    check_bottleneck(run, file, channels=1)


def test_he_initialisation_leaves_an_authors_own_weights(write):
    file = write("nn.init.ones_(self.up.bias)")
    assert build(run_for(file, initialisation="he"), file=file).bottleneck.up.bias.unique().tolist() == [1]


def test_the_example_keeps_the_contract_in_under_sixty_lines():
    check_bottleneck(run_for(FSQ, "FSQ", levels=4), FSQ, channels=1)
    assert len(FSQ.read_text().splitlines()) < 60
    assert "levels must be 2 or more" in refusal(FSQ, "FSQ", levels=1)
