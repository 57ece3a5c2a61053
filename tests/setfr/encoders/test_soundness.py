import numpy as np
import pytest

from setfr.encoders.encoder import Encoder
from setfr.encoders.spec import ModelSpec, Placement
from setfr.errors import InputError

LOGITS = "z = MatMul(e, head)"


@pytest.mark.parametrize("batch", ["n", 2, 5])
@pytest.mark.parametrize(
    "text",
    [
        "m = ReduceMean<axes = [0]>(e)  y = Sub(e, m)",
        "m = ReduceMean<axes = [0]>(e)  little = Mul(m, tenth)  y = Sub(e, little)",
        "a = Neg(ones)  b = Exp(ones)  y, m, v = BatchNormalization<training_mode = 1>(e, ones, ones, a, b)",
        "length = ReduceL2(e)  y = Div(e, length)",
        "top = ReduceMax(x)  scale = Squeeze(top)  y = Div(e, scale)",
        "axis = Constant<value = int64 {0}>()  y = CumSum(e, axis)",
    ],
)
def test_a_model_that_depends_on_its_batch_is_refused(network, text, batch):
    with pytest.raises(InputError, match=r"network\.onnx: .* depends on the rest of its batch.*evaluation mode"):
        Encoder(ModelSpec(network(text, batch=batch), 16))


def test_a_random_model_is_refused(network):
    with pytest.raises(InputError, match="another embedding each time"):
        Encoder(ModelSpec(network("noise = RandomNormalLike(e)  y = Add(e, noise)"), 16))


@pytest.mark.parametrize("batch", ["n", 1])
@pytest.mark.parametrize(
    ("text", "outputs", "message"),
    [
        (f"{LOGITS}  y = Softmax(z)", "y z e", r"'y' is class scores \(prob.*Set encoder\.output=e\."),
        (f"{LOGITS}  y = LogSoftmax(z)", "y", "log-probabilities.*without its classifier"),
        (f"{LOGITS}  p = Softmax(z)  y = Log(p)", "y", "log-probabilities"),
        (f"{LOGITS}  p = Exp(z)  s = ReduceL1<axes = [1]>(p)  y = Div(p, s)", "y", "probabilities"),
        (LOGITS, "z e", r"'z' looks like class scores \(logits computed from 'e'\)\. Set encoder\.output=e\."),
        ("y = MatMul(e, neck)", "y e", "computed from 'e'"),
        (f"{LOGITS}  y = Sigmoid(z)  unit = LpNormalization(e)", "y unit", "computed from 'unit'"),
        ("unit = LpNormalization(e)  features = MatMul(unit, head)", "features e", "computed from 'e'"),
        (f"{LOGITS}  p = Softmax(z)", "z p", "the logits of 'p'"),
        ("logits = MatMul(e, head)  y = MatMul(e, neck)", "logits y", r"its name.*encoder\.output=y"),
    ],
)
def test_class_scores_are_refused(network, text, outputs, message, batch):
    with pytest.raises(InputError, match=message):
        Encoder(ModelSpec(network(text, outputs, batch), 16))


def test_naming_the_output_settles_a_doubt_but_not_a_certainty(network):
    path = network(f"{LOGITS}  p = Softmax(z)  y = MatMul(e, neck)", "p y e")
    assert Encoder(ModelSpec(path, 16, output="e")).reference.notes == []
    assert "because encoder.output names it" in Encoder(ModelSpec(path, 16, output="y")).reference.notes[0]
    with pytest.raises(InputError, match="probabilities"):
        Encoder(ModelSpec(path, 16, output="p"))


@pytest.mark.parametrize(("batch", "kind"), [("n", "float"), (1, "float"), (3, "float"), ("n", "float16")])
@pytest.mark.parametrize(
    ("text", "outputs"),
    [
        ("y = Relu(e)", "y"),
        ("r = Abs(e)  s = ReduceL1<axes = [1]>(r)  y = Div(r, s)", "y"),
        ("length = ReduceL2<axes = [1]>(e)  y = Div(e, length)", "y length"),
        ("length = ReduceL2<axes = [1]>(e)  y = Div(e, length)", "y e"),
        ("attention = Softmax(e)  y = Mul(e, attention)", "y"),
        (f"{LOGITS}  p = Softmax(z)", "e z p"),
        ("embedding = MatMul(e, neck)", "embedding e"),
        ("z = MatMul(e, neck)  length = ReduceL2<axes = [1]>(z)  y = Div(z, length)", "y e"),
    ],
)
def test_good_models_pass(network, text, outputs, batch, kind):
    encoder = Encoder(ModelSpec(network(text, outputs, batch, kind), 16))
    assert (encoder.reference.notes, encoder.runner.fixed_batch) == ([], None if batch == "n" else batch)


@pytest.mark.parametrize(
    "text",
    [
        "shape = Constant<value = int64[2] {1, 8}>()  y = Reshape(e, shape)",
        "q, scale, zero = DynamicQuantizeLinear(e)  y = DequantizeLinear(q, scale, zero)",
    ],
    ids=["a 1 left in the graph", "quantised to its batch's range"],
)
def test_a_model_that_is_right_for_one_face_gets_one_at_a_time(network, crops, text):
    encoder = Encoder(ModelSpec(network(text), 16), Placement(batch_size=4))
    assert encoder.batch_size == 1
    np.testing.assert_array_equal(encoder.embed(crops)[2:3], encoder.embed(crops[2:3]))
