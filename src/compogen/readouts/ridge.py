"""The paper's ridge regression, with α chosen by the mean R² over consecutive folds."""

from collections.abc import Iterator

import numpy as np

from compogen.caveats import Caveat
from compogen.readouts.axes import EPSILON, PrincipalAxes, principal_axes
from compogen.readouts.folds import consecutive_folds
from compogen.readouts.problem import OnAxes

ALPHAS = (0.0, 0.01, 0.1, 1.0, 10.0)
WIDE_ALPHAS = np.logspace(3, -12, 61)
"""For features whose longest axis is 1: from a flat fit, to one that uses axes a million times shorter."""
COSTLY = 0.05
"""The cross-validated accuracy or R² that a penalty off the grid must gain, to be worth a caveat."""
HELD_BACK = Caveat(
    "readout",
    "`linear` is held back by its grid of penalties, which does not suit these features' units: use `probe`",
)
_WELL_CONDITIONED = 1e-5


def fit_ridge(axes: PrincipalAxes, targets: list[np.ndarray]) -> list[OnAxes]:
    """The targets share the costly steps. The rest is done for each alone, so none affects another's rounding."""
    interpolates = len(axes.lengths) == len(axes.basis) - 1
    well_conditioned = axes.lengths[-1] > _WELL_CONDITIONED * axes.lengths[0]
    held_out_errors = errors_by_deletion if interpolates and well_conditioned else errors_by_refitting

    scores = np.zeros((len(targets), len(ALPHAS)))
    for fold, by_target in held_out_errors(axes, targets):
        scores += [_r2(target[fold], own) for target, own in zip(targets, by_target, strict=True)]

    # Only for the caveat: would a penalty beyond the grid have done much better?
    log_unit = 2 * np.log10(axes.lengths[0])
    on_grid = 10 ** np.clip(np.log10(ALPHAS[1:]) - log_unit, -100, 100)
    off_grid = WIDE_ALPHAS[(on_grid[0] > WIDE_ALPHAS) | (on_grid[-1] < WIDE_ALPHAS)]
    left_out = left_out_errors(axes, targets, np.concatenate([[0], on_grid, off_grid]))
    fits = []
    for target, best, errors in zip(targets, scores.argmax(axis=1), left_out, strict=True):
        grid, others = np.split(errors, [len(ALPHAS)])
        # A grid fit that is worse than the mean counts as the mean: on useless features nothing is to be gained.
        gain = min(grid[best], target.var()) - others.min()
        held_back = others.min() < grid.min() and gain > COSTLY * target.var()
        weights = _weights(axes, target)[:, [best]]
        fits.append(OnAxes(weights, target.mean(keepdims=True), [HELD_BACK] if held_back else []))
    return fits


def left_out_errors(axes: PrincipalAxes, targets: list[np.ndarray], alphas: np.ndarray) -> list[np.ndarray]:
    """Each target's mean squared error on an item that is left out, at each α of a longest axis of 1.

    That error is the item's residual over one minus its leverage. Both are summed from what the penalty gives
    up on each axis and what no axis spans, since a subtraction from 1 would lose them at a small α.
    """
    squares = (axes.lengths[:, None] / axes.lengths[0]) ** 2
    alphas = np.maximum(alphas, 1e-6 * squares[-1])
    given_up = alphas / (squares + alphas)
    unspanned = 1 - 1 / len(axes.basis) - (axes.basis**2).sum(axis=1, keepdims=True)
    is_free = unspanned > 1e-9
    slack = unspanned * is_free + axes.basis**2 @ given_up
    errors = []
    for target in targets:
        centred = (target - target.mean())[:, None]
        projection = axes.basis.T @ centred
        residuals = (centred - axes.basis @ projection) * is_free + axes.basis @ (given_up * projection)
        errors.append(((residuals / slack) ** 2).mean(axis=0))
    return errors


_Errors = Iterator[tuple[np.ndarray, list[np.ndarray]]]


def errors_by_refitting(axes: PrincipalAxes, targets: list[np.ndarray]) -> _Errors:
    """Each fold, with each target's errors on it (items × α) when fitted to the other items."""
    coordinates = axes.coordinates
    for fold in consecutive_folds(len(coordinates)):
        rest = principal_axes(np.delete(coordinates, fold, axis=0))
        rest = rest.keeping(rest.lengths > float(axes.lengths[0]) * len(coordinates) * EPSILON)
        errors = []
        for target in targets:
            known = np.delete(target, fold)
            predicted = (coordinates[fold] - rest.mean) @ rest.to_features(_weights(rest, known))
            errors.append(target[fold, None] - known.mean() - predicted)
        yield fold, errors


def errors_by_deletion(axes: PrincipalAxes, targets: list[np.ndarray]) -> _Errors:
    """The same without refitting, where the axes span every centred target.

    With G the inverse of the centred Gram matrix plus α, a fold's errors are `G[fold, fold]⁻¹ (G y)[fold]`.
    """
    roots = np.hypot(axes.lengths, np.sqrt(ALPHAS)[:, None])
    inverse_roots = roots[:, :1] / roots  # G's scale cancels, and this one cannot overflow
    projections = [inverse_roots * ((target - target.mean()) @ axes.basis) for target in targets]
    for fold in consecutive_folds(len(axes.basis)):
        rows = axes.basis[fold] * inverse_roots[:, None, :]
        inverses = np.linalg.inv(rows @ rows.transpose(0, 2, 1))
        yield fold, [(inverses @ (rows @ projection[..., None]))[..., 0].T for projection in projections]


def _weights(axes: PrincipalAxes, target: np.ndarray) -> np.ndarray:
    """Axes × α. Axes of zero length are gone, so α = 0 gives the minimum-norm solution."""
    lengths = axes.lengths[:, None]
    return ((target - target.mean()) @ axes.basis)[:, None] / (lengths + np.array(ALPHAS) / lengths)


def _r2(truth: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """R² for each α. A fold with one value has none, and does not count."""
    if (truth == truth[0]).all():
        return np.zeros(errors.shape[1])
    return 1 - (errors**2).mean(axis=0) / truth.var()
