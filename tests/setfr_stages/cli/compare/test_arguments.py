import pytest

from setfr.errors import InputError
from setfr.pooling.names import METHODS
from setfr_stages.cli.compare.arguments import Variant, parse_comparison, parse_sweep, parse_variant


@pytest.mark.parametrize(
    ("text", "name", "overrides"),
    [
        ("gmp", None, ["aggregate.method=gmp"]),
        ("my code/mine.py:robust", None, ["aggregate.method=my code/mine.py:robust"]),
        ("aggregate.lambda=0.1", None, ["aggregate.lambda=0.1"]),
        ("aggregate.method=a.py:f,aggregate.k=4", None, ["aggregate.method=a.py:f", "aggregate.k=4"]),
        ("R50:encoder=onnx, encoder.path=C:\\a,b.onnx", "R50", ["encoder=onnx", "encoder.path=C:\\a,b.onnx"]),
        ("raw:encoder.mean=[0,0,0],encoder.flip=true", "raw", ["encoder.mean=[0,0,0]", "encoder.flip=true"]),
        ("λ=0.1:aggregate.lambda=0.1", "λ=0.1", ["aggregate.lambda=0.1"]),
        ("gmp:aggregate.lambda=0.1", None, ["aggregate.method=gmp", "aggregate.lambda=0.1"]),
        ("a.py:f:aggregate.k=4", None, ["aggregate.method=a.py:f", "aggregate.k=4"]),
        ("gmp:aggregate.method=gmp,aggregate.k=4", "gmp", ["aggregate.method=gmp", "aggregate.k=4"]),
    ],
)
def test_variants(text, name, overrides):
    assert parse_variant(text, METHODS) == Variant(name or text, tuple(overrides))


def test_the_default_set_trains_nothing_and_starts_with_the_mean():
    variants, baseline = parse_comparison([], None, METHODS)
    assert variants[baseline].name == "mean"
    assert not any(METHODS[variant.name].scorer for variant in variants)


@pytest.mark.parametrize(
    ("baseline", "names", "position"),
    [
        (None, ["gmp", "low"], 0),
        ("low", ["gmp", "low"], 1),
        ("low:aggregate.lambda=0.1", ["gmp", "low"], 1),
        ("media", ["media", "gmp", "low"], 0),
    ],
)
def test_the_baseline(baseline, names, position):
    variants, found = parse_comparison(["gmp", "low:aggregate.lambda=0.1"], baseline, METHODS)
    assert ([variant.name for variant in variants], found) == (names, position)


@pytest.mark.parametrize(
    ("texts", "baseline", "message"),
    [
        (["gmp"], None, "two or more"),
        (["gmp", "gmp"], None, "two variants are called 'gmp'"),
        (["mean,gmp"], None, "spaces between variants"),
        (["mean", "mine:"], None, "cannot read the variant 'mine:'"),
        (["mean", "gmp"], "lwo", "neither a variant nor a method"),
        (["mean", "other:dataset=lfw"], None, "same templates"),
    ],
)
def test_bad_comparisons_are_refused(texts, baseline, message):
    with pytest.raises(InputError, match=message):
        parse_comparison(texts, baseline, METHODS)


def test_a_sweep_keeps_its_other_settings_fixed():
    sweep = parse_sweep(["aggregate.lambda=0.1,1e1", "aggregate.method=gmp"])
    assert (sweep.key, sweep.values) == ("aggregate.lambda", ["0.1", "1e1"])
    assert sweep.variants[1] == Variant("lambda=1e1", ("aggregate.method=gmp", "aggregate.lambda=1e1"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["aggregate.lambda=1"], "and 0 do"),
        (["aggregate.lambda=1,2", "aggregate.k=4,8"], "and 2 do"),
        (["aggregate.lambda=1,", "2"], "cannot read '2'"),
        (["aggregate.lambda=1,,2"], "empty value"),
        (["aggregate.lambda=1,2,aggregate.k=4"], "spaces between settings"),
        (["aggregate.lambda=1,2", "aggregate.lambda=3"], "given twice"),
        (["aggregate.lambda=1,1"], "two variants are called"),
    ],
)
def test_bad_sweeps_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        parse_sweep(arguments)
