"""A model's own functions, and If on a condition that the data decide, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import AttributeProto, ValueInfoProto, helper, numpy_helper

from support.importer import UNSUPPORTED, Refused, assert_outputs, evaluate, import_model
from support.onnx_models import Model, run_onnxruntime

OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid("own", 1)]


def node(op, inputs, output, references=(), **attributes):
    """Operators in lower case are the model's own. A reference is (attribute, the function's, type)."""
    made = helper.make_node(op, inputs, [output], domain="own" if op.islower() else "", **attributes)
    made.attribute.extend(
        AttributeProto(name=name, ref_attr_name=to, type=kind) for name, to, kind in references
    )
    return made


def function(name, inputs, *nodes, **options):
    return helper.make_function("own", name, inputs, nodes[-1].output, nodes, OPSETS, **options)


def branch(*nodes):
    return helper.make_graph(nodes, "branch", [], [ValueInfoProto(name=nodes[-1].output[0])])


def with_functions(model, outputs, *functions):
    proto = model.build_untyped(*outputs)
    proto.functions.extend(functions)
    return proto


def assert_matches(proto, feeds):
    assert_outputs(evaluate(proto, list(feeds.values())), run_onnxruntime(proto, feeds), rtol=1e-6, atol=1e-6)


def test_nested_calls_with_references_defaults_and_inputs_left_out():
    leak = function(
        "leak",
        ["x", "low"],
        node("LeakyRelu", ["x"], "t", [("alpha", "slope", AttributeProto.FLOAT)]),
        node("Clip", ["t", "low"], "y"),
        attributes=["slope"],
    )
    block = function(
        "block",
        ["t", "floor"],
        node("Constant", [], "x", [("value", "offset", AttributeProto.TENSOR)]),
        node("Add", ["t", "x"], "sum"),
        node("leak", ["sum", "floor"], "y", [("slope", "gain", AttributeProto.FLOAT)]),
        attribute_protos=[
            helper.make_attribute("gain", 0.3),
            helper.make_attribute("offset", numpy_helper.from_array(np.float32([1, -2, 0.5]))),
        ],
    )
    model = Model()
    x = model.input([4, 3], name="t")
    outputs = [
        model.node("block", x, -0.4, domain="own", name="first"),
        model.node("block", x, domain="own", gain=2.0, offset=numpy_helper.from_array(np.float32(-1))),
        model.node("leak", x, domain="own"),
    ]
    proto = with_functions(model, outputs, block, leak)
    assert_matches(proto, model.feeds)
    names = [line.split("\t")[0] for line in import_model(proto, "--sources").stdout.splitlines()]
    assert names[:3] == ["first/=Add->sum", "first/=leak->y/=LeakyRelu->t", "first/=leak->y/=Clip->y"]
    assert len(names) == 8


def test_overloads_are_told_apart():
    model = Model()
    x = model.input([3])
    outputs = [model.node("f", x, domain="own") for _ in range(2)]
    model.nodes[0].overload = "negating"
    versions = [
        function("f", ["x"], node("Exp", ["x"], "y")),
        function("f", ["x"], node("Neg", ["x"], "y"), overload="negating"),
    ]
    sample = model.feeds[x]
    assert_outputs(
        evaluate(with_functions(model, outputs, *versions), [sample]), [-sample, np.exp(sample)], rtol=1e-6
    )


def call_of(*functions):
    model = Model()
    return with_functions(
        model, [model.node(functions[0].name, model.input([2], name="outer"), domain="own")], *functions
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (node("f", ["x"], "y"), "more than 64 deep, or in a circle"),
        (node("Add", ["x", "outer"], "y"), "tensor 'outer' is not an input"),
        (node("f", ["x", "x"], "y"), "has 2 inputs and 1 outputs, but its function has 1 and 1"),
    ],
)
def test_bad_function(body, message):
    with pytest.raises(Refused, match=message):
        import_model(call_of(function("f", ["x"], body)))


@pytest.mark.release_only
def test_expansion_is_bounded():
    doubling = [
        function(f"f{i}", ["x"], node(f"f{i + 1}", ["x"], "t"), node(f"f{i + 1}", ["t"], "y"))
        for i in range(40)
    ]
    with pytest.raises(Refused, match="expand to more than 131072 nodes"):
        import_model(call_of(*doubling, function("f40", ["x"], node("Identity", ["x"], "y"))))


@pytest.mark.parametrize("sample", [[3, 1], [0.5, -2], [-1, -4]])
def test_nested_if_on_the_data(sample):
    model = Model()
    x = model.input([2], sample=sample)
    above = [model.node("Greater", model.node("ReduceMax", x, keepdims=0), limit) for limit in (0.0, 1.0)]
    inner = node(
        "If",
        [above[1]],
        "inner",
        then_branch=branch(node("Log", [x], "a")),
        else_branch=branch(node("Neg", [x], "b")),
    )
    y = model.node("If", above[0], then_branch=branch(inner), else_branch=branch(node("Abs", [x], "c")))
    assert_matches(model.build_untyped(y), model.feeds)


def test_branches_on_the_data_must_agree_in_shape():
    model = Model()
    x = model.input([2])
    longer = branch(node("Concat", [x, x], "a", axis=0))
    y = model.node("If", model.input([], bool), then_branch=longer, else_branch=branch(node("Abs", [x], "b")))
    with pytest.raises(Refused, match=r"branches give float32\[4\] and float32\[2\]") as caught:
        import_model(model.build_untyped(y))
    assert caught.value.status == UNSUPPORTED
