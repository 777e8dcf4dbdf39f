"""The two weights of a built-in bottleneck that hold a separate part for each cell of the backbone's grid."""

from torch import Tensor, nn

from compogen.models.backbone import GRID_SIZE
from compogen.models.bottleneck import Bottleneck

CELLS = GRID_SIZE**2


def _linear_layers(module: nn.Module) -> list[nn.Linear]:
    return [layer for layer in module.modules() if isinstance(layer, nn.Linear)]


def weights_by_cell(bottleneck: Bottleneck) -> tuple[Tensor, Tensor]:
    """Views of the weights that read `pre` and write `post`, with the cells along axis 1."""
    reading, *_ = _linear_layers(bottleneck)
    *_, writing = _linear_layers(bottleneck.get_submodule("to_features"))
    return (
        reading.weight.detach().view(-1, CELLS, 1),
        writing.weight.detach().view(-1, CELLS, writing.in_features),
    )
