"""Features of prepared ink: its pixels, or how much edge runs in each direction in each region."""

import numpy as np
from onnx import TensorProto

from inkpaw.images.redraw import SIDE
from inkpaw_training.features.graph import Graph

DIRECTIONS, REGIONS = 12, 9
POOL_SPREAD = 0.4  # of a region's side, so that neighbouring regions overlap a little
LENGTH = 10.0  # of a row of features: about that of a digit's pixels, so one learning rate suits both
WIDTH = DIRECTIONS * REGIONS**2


def pixel_graph() -> Graph:
    """Gives `features` (batch, 784), from 0 to 1."""
    g = Graph((SIDE, SIDE))
    g("Mul", g("Flatten", g("Cast", "image", to=TensorProto.FLOAT)), 1 / 255, out="features")
    return g


def stroke_graph() -> Graph:
    """Gives `features` (batch, DIRECTIONS * REGIONS ** 2), of equal length whatever the ink's strength."""
    g = Graph((SIDE, SIDE))
    x = g("Cast", "image", to=TensorProto.FLOAT)
    # Sobel's filter as products with band matrices: onnxruntime would pad a one-channel Conv to 16 channels.
    before, after = np.eye(SIDE, k=1), np.eye(SIDE, k=-1)
    smooth, slope = before + 2 * np.eye(SIDE) + after, (after - before) / 255
    across = g("MatMul", smooth, g("MatMul", x, slope))
    down = g("MatMul", slope.T, g("MatMul", x, smooth))
    length = g("Sqrt", g("Add", g("Mul", across, across), g("Mul", down, down)))
    # Each gradient is shared between its nearest directions: relu(length * (cos(angle between) - cos(step))).
    angles = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
    mix = np.stack([np.cos(angles), np.sin(angles), np.full(DIRECTIONS, -np.cos(angles[1]))], axis=1)
    gradient = g("Concat", across, down, length, axis=1)
    gradient = g("Reshape", gradient, [-1, 3, SIDE * SIDE])
    edges = g("Relu", g("MatMul", mix, gradient))  # (batch, DIRECTIONS, 784)
    # Gaussian pooling is separable: along the rows, then down the columns.
    step = SIDE / REGIONS
    distance = np.arange(SIDE)[:, None] - ((np.arange(REGIONS) + 0.5) * step - 0.5)
    pool = np.exp(-0.5 * (distance / (POOL_SPREAD * step)) ** 2)  # (SIDE, REGIONS)
    rows = g("Reshape", g("MatMul", g("Reshape", edges, [-1, SIDE]), pool), [-1, DIRECTIONS, SIDE * REGIONS])
    pooled = g("MatMul", rows, np.kron(pool, np.eye(REGIONS)))  # (batch, DIRECTIONS, REGIONS ** 2)
    roots = g("Sqrt", g("Flatten", pooled))
    g("Mul", g.unit_length(roots), LENGTH, out="features")
    return g
