"""Giving an hourglass another scheme, so that training can start from it."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from lmkjax.core import naming
from lmkjax.core.schemes import Scheme
from lmkjax.inference.forward import network_for, variable_shapes
from lmkjax.inference.model import Model


def with_scheme(model: Model, scheme: Scheme) -> Model:
    """Returns a model of other points, with all the features of this one.

    A point that the model knows by name keeps its map, and one made of several, such as an eye's
    centre, gets the mean of theirs. The other maps start empty.
    """
    if scheme == model.scheme:
        return model
    weights = naming.correspondence(model.scheme, scheme)
    with_boundary = np.pad(weights, (0, 1)).astype(np.float32)
    with_boundary[-1, -1] = 1

    def carried(array: np.ndarray, one_more: Any) -> np.ndarray:
        # The axes that grow with the count of points are those that run over the maps.
        for axis in np.flatnonzero(np.not_equal(array.shape, one_more.shape)):
            array = np.moveaxis(np.tensordot(with_boundary, array, (1, axis)), 0, axis)
        return array

    shapes = variable_shapes(network_for(model.config, len(model.scheme) + 1))
    mean_shape = np.nan_to_num(naming.carry(model.mean_shape, weights), nan=model.mean_shape.mean())
    return replace(
        model,
        variables=jax.tree.map(carried, model.variables, shapes),
        scheme=scheme,
        mean_shape=mean_shape.astype(np.float32),
    )
