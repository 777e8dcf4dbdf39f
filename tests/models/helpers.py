import torch

from compogen.models import build_model
from compogen.models.loading import find_class
from compogen.spec.data import Data
from compogen.spec.model import ModelSpec
from compogen.spec.run import Run
from compogen.spec.training import Training
from compogen.train import check_method
from tests.train.runs import SPLIT, squares

TINY = {"conv": (4, 6, 6, 8), "mlp": (16, 12), "lstm": 12}
DATA = Data(name="test", fingerprint="0", split="random:0.1")


def make_run(name, architecture=TINY, *, seed=0, initialisation="default", digest=None, **options):
    model = ModelSpec(name=name, architecture=architecture, options=options, digest=digest)
    return Run(data=DATA, model=model, seed=seed, train=Training(initialisation=initialisation))


def build(run, channels=1, file=None):
    return build_model(run, (channels, 64, 64), n_train=1000, mean_pixel=0.04, code_file=file)


def check_bottleneck(run, file, channels):
    run = run.replace(train=run.train.model_copy(update={"batch": 6}))
    check_method(run, squares(channels=channels), SPLIT.train, file)


def random_images(count, channels=1, dtype=torch.float32):
    generator = torch.Generator().manual_seed(count)
    blocks = torch.rand(count, channels, 4, 4, generator=generator, dtype=dtype)
    noise = torch.rand(count, channels, 64, 64, generator=generator, dtype=dtype)
    return torch.nn.functional.interpolate(blocks, size=64) * noise


def language(name="el", *, features=12, **options):
    torch.manual_seed(0)
    defaults = {"lstm": 16, "length": 5, "vocabulary": 7, "temperature": 1.0, "layer_norm": False}
    return find_class(ModelSpec(name=name))(features, **defaults | options)


def dictate(model, messages):
    """Make the speaker say these messages, by noise that outweighs its logits."""
    one_hots = torch.nn.functional.one_hot(torch.tensor(messages).T, model.vocabulary)
    model.draw_noise = lambda like: 3 * one_hots.to(like.dtype)


def relative_error(actual, expected):
    actual, expected = actual.detach().double(), expected.detach().double()
    assert actual.shape == expected.shape
    return float((actual - expected).norm() / expected.norm().clamp_min(1e-30))


def autograd_functions(tensor):
    """The names of the hand-written autograd functions that went into `tensor`."""
    seen, waiting = set(), [tensor.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [before for before, _ in node.next_functions]
    own = (node for node in seen if isinstance(node, torch.autograd.function.BackwardCFunction))
    return {node.name().removesuffix("Backward").lstrip("_") for node in own}
