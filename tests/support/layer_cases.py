"""Named layers, each a function that adds itself to a model, and their check against ONNX Runtime."""

from support.offload import Layers, offload_errors


def unary(op, shape, *constants, same_grid=False, **attributes):
    def build(m):
        x = m.source(shape)
        y = m.node(op, x, *constants, **attributes)
        return m.like(y, x) if same_grid else m.sink(y)

    return build


def moved(op, shape, *constants, **attributes):
    return unary(op, shape, *constants, same_grid=True, **attributes)


def check_layers(folder, layers, dtype, target, steps, result_dtype=None):
    """All layers go into one model, each with inputs of its own, so they also meet in the scheduler."""
    model, outputs = Layers(dtype, result_dtype=result_dtype), []
    for build in layers.values():
        outputs.append(build(model))
    errors = dict(zip(layers, offload_errors(folder, model, outputs, target), strict=True))
    assert {name: abs(error).max() for name, error in errors.items() if abs(error).max() > steps} == {}
    # A wrong rounding stays within a step too, but moves half of the results.
    assert {
        name: error.mean() for name, error in errors.items() if error.size > 200 and abs(error.mean()) > 0.1
    } == {}
