"""SOAP (Vyas et al. 2024, arXiv 2409.11321): Adam in the eigenbasis of each weight's gradient covariances.

A weight is read as a matrix, its first axis against all the others. With G its gradient, and Q_L and Q_R the
eigenvectors of the decaying sums of G Gᵀ and Gᵀ G, a step is Q_L · adam(Q_Lᵀ G Q_R) · Q_Rᵀ.

The constants below must not change, since the ids of stored runs stand for them.
"""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from compogen import kernels
from compogen.kernels import factored
from compogen.train.adam import Adam, clip_gradients

BETAS = (0.95, 0.99)
REFRESH_STEPS = 20
COVARIANCE_DECAY = 0.8
"""What a covariance is multiplied by whenever its basis is refreshed."""
LONGEST_SIDE = 256
"""A longer side is left unrotated: on a CPU, rotating it costs more time than it saves steps."""


def _plain_multiply(first: Tensor, second: Tensor, out: Tensor, *, add: bool = False) -> Tensor:
    return out.addmm_(first, second) if add else torch.mm(first, second, out=out)


class _Products:
    """The matrix products of one weight, which the kernel takes if it suits that weight."""

    def __init__(self, like: Tensor) -> None:
        self._multiply: Callable[..., Tensor] = _plain_multiply
        if like.dtype == torch.float32 and kernels.can_read(like, *like.shape):
            from compogen.kernels.products import multiply

            self._multiply = multiply

    def __call__(self, first: Tensor, second: Tensor) -> Tensor:
        return self._multiply(first, second, first.new_empty(len(first), second.shape[1]))

    def add_to(self, total: Tensor, first: Tensor, second: Tensor) -> None:
        self._multiply(first, second, total, add=True)


class _Side:
    """The covariance of a gradient's rows (axis 0) or columns (axis 1), and its eigenvectors."""

    def __init__(self, axis: int, like: Tensor) -> None:
        size = like.shape[axis]
        self.axis = axis
        self.covariance = like.new_zeros(size, size)
        self.basis = torch.eye(size, dtype=like.dtype, device=like.device)
        self._product = _Products(like)

    def observe(self, gradient: Tensor) -> None:
        rows = gradient.T if self.axis else gradient
        self._product.add_to(self.covariance, rows, rows.T)

    def observe_factors(self, own: Tensor, other: Tensor) -> None:
        """The same for a gradient that is own · otherᵀ, or its transpose."""
        self._product.add_to(self.covariance, self._product(own, self._product(other.T, other)), own.T)

    def rotate(self, matrix: Tensor) -> Tensor:
        return self._product(matrix, self.basis) if self.axis else self._product(self.basis.T, matrix)

    def rotate_back(self, matrix: Tensor) -> Tensor:
        return self._product(matrix, self.basis.T) if self.axis else self._product(self.basis, matrix)

    def find_basis(self) -> None:
        # In float32 the solver can fail on a covariance of low rank. It fails on NaN too, which is for the
        # loop to report.
        covariance = self.covariance.cpu().double().nan_to_num(0, 0, 0)
        self.basis.copy_(torch.linalg.eigh(covariance).eigenvectors.flip(1).to(self.basis.dtype))

    def refine_basis(self, mean: Tensor, mean_square: Tensor) -> None:
        """Take one step of orthogonal iteration, and carry Adam's moments into the new basis."""
        unrotated_mean = self.rotate_back(mean)
        stretched = self._product(self.covariance, self.basis)
        order = (self.basis * stretched).sum(0).argsort(descending=True, stable=True)
        stretched = stretched.index_select(1, order)
        self.basis.copy_(torch.linalg.qr(stretched.cpu() if stretched.is_mps else stretched).Q)
        mean.copy_(self.rotate(unrotated_mean))
        mean_square.copy_(mean_square.index_select(self.axis, order))
        self.covariance.mul_(COVARIANCE_DECAY)


class _RotatedWeight:
    def __init__(self, weight: Tensor) -> None:
        self.weight = weight
        self.update = weight.new_zeros(weight.flatten(1).shape)
        """Adam takes this for a parameter. It is zero before each step, and so the rotated update after it."""
        sizes = enumerate(self.update.shape)
        self.sides = [_Side(axis, self.update) for axis, size in sizes if 1 < size <= LONGEST_SIDE]
        self._product = _Products(self.update)
        factored.watch(weight)

    def rotate_gradient(self) -> None:
        self.update.zero_()
        self.update.grad = None
        if self.weight.grad is not None:
            gradient = rotated = self.weight.grad.flatten(1).contiguous()
            for side in self.sides:
                side.observe(gradient)
                rotated = side.rotate(rotated)
            self.update.grad = rotated

    def rotate_factors(self, *factors: Tensor) -> None:
        """The same for a gradient that is factors[0] · factors[1]ᵀ."""
        self.update.zero_()
        rotated = list(factors)
        for side in self.sides:
            side.observe_factors(factors[side.axis], factors[1 - side.axis])
            rotated[side.axis] = self._product(factors[side.axis].T, side.basis).T
        self.update.grad = self._product(rotated[0], rotated[1].T)

    def apply_update(self) -> None:
        update = self.update
        for side in self.sides:
            update = side.rotate_back(update)
        self.weight.add_(update.view(self.weight.shape))


class Soap:
    """Used like `Adam`. The first step, which has no basis yet, and every step of a bias are plain Adam steps."""

    def __init__(self, parameters: Mapping[str, Tensor], learning_rate: Tensor) -> None:
        self._parameters = dict(parameters)
        self._rotated = {
            name: _RotatedWeight(weight) for name, weight in parameters.items() if weight.ndim > 1
        }
        updates = {name: rotated.update for name, rotated in self._rotated.items()}
        self._adam = Adam({**parameters, **updates}, learning_rate, betas=BETAS)

    @torch.no_grad()
    def step(self, clip: float = 0) -> None:
        known = {name: factored.take(rotated.weight) for name, rotated in self._rotated.items()}
        share = clip_gradients(self._parameters.values(), clip)
        for name, rotated in self._rotated.items():
            if factors := known[name]:
                rotated.rotate_factors(share * factors[0], factors[1])
            else:
                rotated.rotate_gradient()
        self._adam.step()
        for rotated in self._rotated.values():
            rotated.apply_update()

    def after_step(self, step: int) -> None:
        if step == 1:
            for tensor in self._adam.state().values():
                tensor.zero_()
            for rotated in self._rotated.values():
                for side in rotated.sides:
                    side.find_basis()
        elif step % REFRESH_STEPS == 1:
            for name, rotated in self._rotated.items():
                for side in rotated.sides:
                    side.refine_basis(*self._adam.moments(name))

    def state(self) -> dict[str, Tensor]:
        state = self._adam.state()
        for name, rotated in self._rotated.items():
            for side in rotated.sides:
                state[f"{name}/covariance{side.axis}"] = side.covariance
                state[f"{name}/basis{side.axis}"] = side.basis
        return state
