"""Ridge regression, with α chosen by the mean R² over consecutive folds."""

from collections.abc import Iterator

import numpy as np

from compogen.readouts.axes import PrincipalAxes, principal_axes, rounding_of
from compogen.readouts.folds import consecutive_folds

ALPHAS = (0.0, 0.01, 0.1, 1.0, 10.0)
_WELL_CONDITIONED = 1e-5


def fit_ridge(axes: PrincipalAxes, targets: list[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each target, the weights on the axes (axes × 1) and the intercept.

    Targets share all that is costly. What remains is done for each alone, so that not even its rounding
    depends on the others.
    """
    interpolates = len(axes.lengths) == len(axes.basis) - 1
    well_conditioned = axes.lengths[-1] > _WELL_CONDITIONED * axes.lengths[0]
    held_out_errors = errors_by_deletion if interpolates and well_conditioned else errors_by_refitting

    scores = np.zeros((len(targets), len(ALPHAS)))
    for fold, errors in held_out_errors(axes, targets):
        scores += [_r2(target[fold], own) for target, own in zip(targets, errors, strict=True)]
    return [
        (_weights(axes, target)[:, [best]], target.mean(keepdims=True))
        for target, best in zip(targets, scores.argmax(axis=1), strict=True)
    ]


_Errors = Iterator[tuple[np.ndarray, list[np.ndarray]]]


def errors_by_refitting(axes: PrincipalAxes, targets: list[np.ndarray]) -> _Errors:
    """Each fold, with each target's errors on it (items × α) when fitted to the other items."""
    coordinates = axes.coordinates
    for fold in consecutive_folds(len(coordinates)):
        rest = principal_axes(np.delete(coordinates, fold, axis=0), rounding=rounding_of(axes))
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
    """R² for each α. A fold with one value has none, and so no say."""
    if (truth == truth[0]).all():
        return np.zeros(errors.shape[1])
    return 1 - (errors**2).mean(axis=0) / truth.var()
