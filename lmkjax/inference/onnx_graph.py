"""Translating a JAX function of one example into an ONNX graph of any number of them.

The function is traced once. What depends on its weights alone is computed here, and every other
value gets a leading batch axis. Only the primitives that lmkjax's networks use have a rule.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import numpy as np
import onnx
from jax import lax
from jax.extend.core import Jaxpr, JaxprEqn, Literal
from onnx import helper, numpy_helper

OPSET, IR_VERSION = 18, 8

Shape = tuple[int, ...]


class Value(NamedTuple):
    """A tensor of the graph: one example's shape in JAX, and the shape that it is stored in."""

    name: str
    shape: Shape
    stored: Shape


Operand = Value | np.ndarray


class Graph:
    """The nodes and constants so far, after an input of the given name."""

    def __init__(self, first: str) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.batch = self.node("Shape", first, end=1)

    def node(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Adds a node whose inputs are names or constants, and returns its result's name."""
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def constant(self, value: Any) -> str:
        array = np.array(value, np.int64) if isinstance(value, list | tuple) else np.asarray(value)
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def shaped(self, x: Operand, shape: Sequence[int] | None = None) -> str:
        """Returns an operand in a shape, by default its own, ready to broadcast over the batch."""
        shape = tuple(x.shape if shape is None else shape)
        if not isinstance(x, Value):
            return self.constant(x.reshape(shape))
        return x.name if x.stored == shape else self.node("Reshape", x.name, [0, *shape])

    def batched(self, x: Operand, shape: Sequence[int] | None = None) -> str:
        """As `shaped`, but a constant too gets the batch axis."""
        if isinstance(x, Value):
            return self.shaped(x, shape)
        ones = [1] * len(x.shape if shape is None else shape)
        sizes = self.node("Concat", self.batch, ones, axis=0)
        return self.node("Expand", self.shaped(x, shape), sizes)

    def run(self, jaxpr: Jaxpr, constants: Sequence[Any], inputs: Sequence[Operand]) -> list[Any]:
        """Adds the nodes of a jaxpr, and returns its results."""
        known: dict[Any, Any] = dict(zip(jaxpr.constvars, map(np.asarray, constants), strict=True))
        known.update(zip(jaxpr.invars, inputs, strict=True))

        def read(var: Any) -> Operand:
            aval: Any = var.aval
            return np.asarray(var.val, aval.dtype) if isinstance(var, Literal) else known[var]

        for eqn in _needed(jaxpr):
            known.update(zip(eqn.outvars, self._apply(eqn, *map(read, eqn.invars)), strict=True))
        return list(map(read, jaxpr.outvars))

    def _apply(self, eqn: JaxprEqn, *operands: Operand) -> Sequence[Operand]:
        primitive, params = eqn.primitive, eqn.params
        if inner := params.get("jaxpr") or params.get("call_jaxpr"):
            return self.run(inner.jaxpr, inner.consts, operands)
        if not any(isinstance(each, Value) for each in operands):
            return [np.asarray(x) for x in jax.tree.leaves(primitive.bind(*operands, **params))]
        if primitive.name not in _RULES:
            raise NotImplementedError(f"no ONNX rule for the primitive {primitive.name}")
        results: list[Any] = [var.aval for var in eqn.outvars]
        # To ONNX's Reshape, a length of 0 means another thing, so empty values stay out.
        if not any(out.size for out in results):
            return [np.empty(out.shape, out.dtype) for out in results]
        rule = partial(_RULES[primitive.name], self)
        if primitive.multiple_results:
            made = [rule(out, *operands, part=at, **params) for at, out in enumerate(results)]
        else:
            made = [rule(results[0], *operands, **params)]
        shapes = [tuple(out.shape) for out in results]
        return [
            Value(x, shape, shape) if isinstance(x, str) else Value(x[0], shape, x[1])
            for x, shape in zip(made, shapes, strict=True)
        ]


def _needed(jaxpr: Jaxpr) -> list[JaxprEqn]:
    wanted, kept = set(map(id, jaxpr.outvars)), []
    for eqn in reversed(jaxpr.eqns):
        if wanted.intersection(map(id, eqn.outvars)):
            wanted.update(map(id, eqn.invars))
            kept.append(eqn)
    return kept[::-1]


Made = str | tuple[str, Shape]
"""What a rule returns: a name, with the shape that it is stored in if that is not the result's."""


def _each(build: str | Callable[..., str]) -> Callable[..., Made]:
    """Returns the rule of an elementwise primitive. It leaves axes of length 1 out.

    So images stay `[batch, height, width, channels]`, and runtimes fuse it into convolutions.
    """

    def rule(g: Graph, out: Any, *operands: Operand, **params: Any) -> Made:
        long = [axis for axis, size in enumerate(out.shape) if size != 1]
        names = [g.shaped(x, [x.shape[axis] if x.shape else 1 for axis in long]) for x in operands]
        name = g.node(build, *names) if isinstance(build, str) else build(g, out, *names, **params)
        return name, tuple(out.shape[axis] for axis in long)

    return rule


def _cast(g: Graph, x: str, dtype: Any) -> str:
    return g.node("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def _broadcast(g: Graph, out: Any, x: Value, *, broadcast_dimensions: Shape, **_: Any) -> Made:
    if math.prod(x.shape) == out.size:
        return x.name, x.stored
    sizes = dict(zip(broadcast_dimensions, x.shape, strict=True))
    aligned = g.shaped(x, [sizes.get(axis, 1) for axis in range(out.ndim)])
    return g.node("Expand", aligned, [1, *out.shape])


def _transposed(g: Graph, x: str, order: Sequence[int]) -> str:
    return g.node("Transpose", x, perm=[0, *(int(axis) + 1 for axis in order)])


def _reduce(kind: str) -> Callable[..., Made]:
    def rule(g: Graph, out: Any, x: Value, *, axes: Shape, **_: Any) -> Made:
        name = _cast(g, g.shaped(x), np.int32) if out.dtype == bool else g.shaped(x)
        name = g.node(kind, name, [axis + 1 for axis in axes], keepdims=0, noop_with_empty_axes=1)
        return _cast(g, name, bool) if out.dtype == bool else name

    return rule


def _argmax(g: Graph, out: Any, x: Value, *, axes: Shape, **_: Any) -> Made:
    return _cast(g, g.node("ArgMax", g.shaped(x), axis=axes[0] + 1, keepdims=0), out.dtype)


def _slice(g: Graph, out: Any, x: Value, *, start_indices: Shape, **params: Any) -> Made:
    axes, steps = list(range(1, out.ndim + 1)), params["strides"] or [1] * out.ndim
    return g.node("Slice", g.shaped(x), start_indices, params["limit_indices"], axes, steps)


def _part(g: Graph, out: Any, x: Value, *, part: int, axis: int, sizes: Any = None) -> Made:
    sizes = [1] * x.shape[axis] if sizes is None else list(map(int, sizes))
    name = g.node("Slice", g.shaped(x), [sum(sizes[:part])], [sum(sizes[: part + 1])], [axis + 1])
    return name, (*x.shape[:axis], sizes[part], *x.shape[axis + 1 :])


def _concatenate(g: Graph, out: Any, *operands: Operand, dimension: int) -> Made:
    return g.node("Concat", *(g.batched(x) for x in operands if all(x.shape)), axis=dimension + 1)


def _stack(g: Graph, out: Any, *operands: Operand, axis: int) -> Made:
    shape = (*out.shape[:axis], 1, *out.shape[axis + 1 :])
    return g.node("Concat", *(g.batched(x, shape) for x in operands), axis=axis + 1)


def _pad(g: Graph, out: Any, x: Value, fill: np.ndarray, *, padding_config: Any) -> Made:
    before, after, between = zip(*padding_config, strict=True)
    assert not any(between)
    return g.node("Pad", g.shaped(x), [0, *before, 0, *after], fill)


def _gather(g: Graph, out: Any, x: Operand, starts: Operand, **params: Any) -> Made:
    """Reads the flattened operand where the slices would lie at its origin, plus their starts."""
    axes, sizes = params["dimension_numbers"], params["slice_sizes"]
    places = np.arange(math.prod(x.shape), dtype=np.int32).reshape(x.shape)
    offsets = np.asarray(lax.gather(places, np.zeros(starts.shape, np.int32), axes, sizes))
    last = np.array([x.shape[axis] - sizes[axis] for axis in axes.start_index_map], np.int32)
    strides = np.array([math.prod(x.shape[a + 1 :]) for a in axes.start_index_map], np.int32)
    spread = [1 if axis in axes.offset_dims else size for axis, size in enumerate(out.shape)]
    name = g.batched(starts, [*spread, len(strides)])
    name = g.node("Mul", g.node("Min", g.node("Max", name, np.int32(0)), last), strides)
    name = g.node("Add", g.node("ReduceSum", name, [-1], keepdims=0), offsets)
    flat = g.batched(x, [places.size])
    return g.node("GatherElements", flat, g.node("Flatten", name), axis=1), (out.size,)


def _on_images(g: Graph, out: Any, x: Value, kind: str, *inputs: Any, **attributes: Any) -> Made:
    """Applies an operator of NCHW images to NHWC ones, of which an example may have several."""
    single = x.shape[0] == 1
    name = g.shaped(x, x.shape[1:]) if single else g.node("Reshape", x.name, [-1, *x.shape[1:]])
    name = g.node(kind, _transposed(g, name, (2, 0, 1)), *inputs, **attributes)
    name = _transposed(g, name, (1, 2, 0))
    return (name, out.shape[1:]) if single else g.node("Reshape", name, [-1, *out.shape])


def _pads(pairs: Sequence[tuple[int, int]]) -> list[int]:
    return np.transpose(pairs).ravel().tolist()


def _convolution(g: Graph, out: Any, x: Value, kernel: np.ndarray, **params: Any) -> Made:
    kernel = kernel.transpose(params["dimension_numbers"].rhs_spec)
    strides, pads = params["window_strides"], _pads(params["padding"])
    return _on_images(g, out, x, "Conv", kernel, strides=strides, pads=pads)


def _max_pool(g: Graph, out: Any, x: Value, **params: Any) -> Made:
    window, strides, pads = (
        params[k][1:3] for k in ("window_dimensions", "window_strides", "padding")
    )
    return _on_images(g, out, x, "MaxPool", kernel_shape=window, strides=strides, pads=_pads(pads))


def _product(g: Graph, out: Any, x: Value, matrix: np.ndarray, **params: Any) -> Made:
    assert params["dimension_numbers"] == (((len(x.shape) - 1,), (0,)), ((), ()))
    if len(x.shape) == 4:
        return _on_images(g, out, x, "Conv", matrix.T[:, :, None, None])
    return g.node("MatMul", g.shaped(x), matrix)


def _maximum(g: Graph, out: Any, x: Operand, y: Operand) -> Made:
    relu = out.dtype == np.float32 and not (isinstance(y, Value) or y.shape or y)
    return _each("Relu")(g, out, x) if relu else _each("Max")(g, out, x, y)


def _same(g: Graph, out: Any, x: Value, **_: Any) -> Made:
    return x.name, x.stored


_RULES: dict[str, Callable[..., Made]] = {
    **{
        name: _each(name.title())
        for name in ("abs", "add", "and", "div", "exp", "log", "min", "mul", "neg", "not", "or")
    },
    **{name: _each(name.title()) for name in ("pow", "sqrt", "sub", "tanh")},
    "eq": _each("Equal"),
    "ge": _each("GreaterOrEqual"),
    "gt": _each("Greater"),
    "le": _each("LessOrEqual"),
    "lt": _each("Less"),
    "ne": _each(lambda g, out, x, y: g.node("Not", g.node("Equal", x, y))),
    "max": _maximum,
    "square": _each(lambda g, out, x: g.node("Mul", x, x)),
    "integer_pow": _each(lambda g, out, x, y: reduce(partial(g.node, "Mul"), [x] * y)),
    "select_n": _each(lambda g, out, which, no, yes: g.node("Where", which, yes, no)),
    "convert_element_type": _each(lambda g, out, x, **_: _cast(g, x, out.dtype)),
    "reshape": _same,
    "squeeze": _same,
    "broadcast_in_dim": _broadcast,
    "transpose": lambda g, out, x, permutation: _transposed(g, g.shaped(x), permutation),
    "reduce_sum": _reduce("ReduceSum"),
    "reduce_max": _reduce("ReduceMax"),
    "reduce_min": _reduce("ReduceMin"),
    "reduce_and": _reduce("ReduceMin"),
    "reduce_or": _reduce("ReduceMax"),
    "argmax": _argmax,
    "slice": _slice,
    "split": _part,
    "unstack": _part,
    "concatenate": _concatenate,
    "stack": _stack,
    "pad": _pad,
    "gather": _gather,
    "conv_general_dilated": _convolution,
    "reduce_window_max": _max_pool,
    "dot_general": _product,
}


def to_onnx(
    function: Callable[[Any], Mapping[str, Any]], name: str, example: np.ndarray
) -> onnx.ModelProto:
    """Returns the model of a function from one input, of that name, to named outputs."""
    traced, outputs = jax.make_jaxpr(function, return_shape=True)(example)
    graph = Graph(name)
    results = graph.run(traced.jaxpr, traced.consts, [Value(name, example.shape, example.shape)])
    for output, result in zip(sorted(outputs), results, strict=True):
        graph.nodes.append(helper.make_node("Identity", [graph.batched(result)], [output]))

    def port(name: str, like: Any) -> onnx.ValueInfoProto:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(like.dtype))
        return helper.make_tensor_value_info(name, kind, ["batch", *like.shape])

    ports = [port(name, example)], [port(*output) for output in reversed(outputs.items())]
    return helper.make_model(
        helper.make_graph(graph.nodes, "lmkjax", *ports, graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="lmkjax",
    )
