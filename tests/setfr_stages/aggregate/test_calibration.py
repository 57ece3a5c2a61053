"""Whitening, fitted quality, the cohort and `auto`, on made-up people whose faults are known."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import setfr
from setfr.errors import InputError
from setfr.pooling.names import METHODS
from setfr_stages.aggregate import fitting
from setfr_stages.storage.aggregate import AggregateFolder

DIM, TRAINING, TESTED = 32, 30, 6
CALIBRATED = {"whiten": True, "quality": "fitted", "cohort": True}


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def crowd(shared_fault=2.0, offset=0.0):
    """Three templates of six faces each. A third of the faces are `poor`: noisy, and drawn to one direction."""
    rng, count = np.random.default_rng(0), (TRAINING + TESTED) * 18
    person, poor = np.arange(count) // 18, rng.random(count) < 1 / 3
    faces = unit(rng.normal(size=(TRAINING + TESTED, DIM)))[person] + offset * np.eye(DIM)[1]
    faces += np.where(poor, 0.15 * shared_fault, 0.08)[:, None] * rng.normal(size=(count, DIM))
    faces[:, 0] += shared_fault * poor
    return pl.DataFrame(
        {
            "embedding": unit(faces) * rng.uniform(0.98, 1.02, (count, 1)),
            "template": np.arange(count) // 6,
            "subject": person,
            "split": np.where(person < TRAINING, "train", "test"),
            "poor": poor,
        }
    )


@pytest.fixture(scope="module")
def store(dataset):
    def make(rows, partition=10**9):
        template = (rows["template"].rank("dense") - 1).to_numpy()
        return dataset(rows["embedding"].to_numpy(), template, partition, subject=rows["subject"], split=rows["split"])

    return make


@pytest.fixture(scope="module")
def data(store):
    return store(crowd())


def whitened_by_hand(rows, fitted_on):
    faces = unit(fitted_on["embedding"].to_numpy())
    centring = np.eye(DIM) - np.outer(unit(faces.mean(0)), unit(faces.mean(0)))
    values, directions = np.linalg.eigh(np.cov(faces @ centring, rowvar=False))
    damping = directions @ np.diag((1 + values / np.median(values[1:]) / 2) ** -0.5) @ directions.T
    return unit(rows["embedding"].to_numpy() @ centring @ damping)


@pytest.mark.parametrize(("whiten", "split"), [(True, "train"), ("tested", "test")])
def test_every_method_and_a_plug_in_see_faces_whitened_on_the_right_people(data, tmp_path, whiten, split):
    (tmp_path / "mine.py").write_text("import setfr\nfirst = lambda s, _: setfr.Pooled(s.faces[0], s.quality)\n")
    faces = whitened_by_hand(crowd(), crowd().filter(split=split))[-6:]
    names = [name for name, needs in METHODS.items() if not needs.scorer and name not in ("auto", "insightface")]
    jobs = [data.job(method=name, whiten=whiten, quality="none") for name in [*names, f"{tmp_path}/mine.py:first"]]
    expected = [*(setfr.pool(faces, name, media=range(6)) for name in names), faces[0]]
    outputs = data.run_many(jobs)
    np.testing.assert_allclose([output.vectors[-1] for output in outputs], expected, atol=1e-4)
    assert outputs[0].summary["marks"] == ({"whitened_on_tested_faces": True} if whiten == "tested" else {})


def test_fitted_quality_finds_the_poor_faces_that_lengths_miss(data):
    faces = data.run(method="quality", quality="fitted").faces.with_columns(crowd()["poor"]).tail(TESTED * 18)
    assert faces.filter("poor")["quality"].max() < faces.filter(~pl.col("poor"))["quality"].min()


def test_the_cohort_is_the_fifty_nearest_training_templates(data):
    job = data.job(method="mean", cohort=True)
    vectors = data.run_many([job])[0].vectors
    nearest = np.sort(vectors[3 * TRAINING :] @ vectors[: 3 * TRAINING].T)[:, -50:]
    mean, deviation = AggregateFolder(job.out).cohort()
    np.testing.assert_allclose(mean[3 * TRAINING :], nearest.mean(1), atol=1e-5)
    np.testing.assert_allclose(deviation[3 * TRAINING :], nearest.std(1), atol=1e-5)


def test_a_new_lambda_or_method_fits_nothing(data, monkeypatch):
    first = data.run(**CALIBRATED)
    data.run(method="auto")
    for name in ("fit_whitening", "fit_quality", "choice"):
        monkeypatch.setattr(fitting, name, None)
    assert not np.allclose(data.run(**CALIBRATED, **{"lambda": 9}).vectors, first.vectors)
    data.run_many([data.job(method="media", **CALIBRATED), data.job(method="auto", k=3)])


@pytest.mark.parametrize("name", CALIBRATED)
def test_calibration_needs_people_who_are_not_tested(store, name):
    with pytest.raises(InputError, match=f"aggregate.{name}=.* is fitted on training people, and there are none"):
        store(crowd().filter(split="test")).run(**{name: CALIBRATED[name]})


def test_tested_people_are_left_out_and_named_unless_the_ids_are_unrelated(store, capsys):
    rows = crowd()
    alone, others = store(rows.filter(split="test")), rows.filter(split="train")
    other = store(others.with_columns(pl.col("subject").replace(0, TRAINING)))
    alone.inputs |= {"train_index": other.inputs["index"], "train_extract": other.inputs["extract"]}
    for unrelated, fitted_on in ((False, others.filter(pl.col("subject") > 0)), (True, others)):
        output = alone.run(method="mean", whiten=True, unrelated_ids=unrelated)
        assert output.vectors[-1] == pytest.approx(unit(whitened_by_hand(rows, fitted_on)[-6:].sum(0)), abs=1e-4)
        for said in ("".join(output.summary["notes"]), capsys.readouterr().err):
            assert (f"test data ({TRAINING}), and were left out" in said) != unrelated


@pytest.mark.parametrize(("shared_fault", "chosen"), [(2, "whitening"), (0.5, "plain")])
def test_auto_keeps_the_plain_recipe_unless_a_gain_is_clear(store, capsys, shared_fault, chosen):
    assert store(crowd(shared_fault)).run(method="auto").summary["marks"]["auto"].startswith(chosen)
    said = capsys.readouterr().out
    assert f"auto chose: {chosen}" in said and f"on {TRAINING} training people" in said and "Runners-up" in said


@pytest.mark.parametrize("trained", [True, False])
@settings(max_examples=3)
@given(seed=st.integers(0, 2**32 - 1))
def test_under_auto_no_tested_template_changes_another(store, trained, seed):
    rng, rows = np.random.default_rng(seed), crowd() if trained else crowd().filter(split="test")
    tested = np.arange(3 * TRAINING, 3 * (TRAINING + TESTED))
    kept = rng.permutation(tested)[: rng.integers(1, len(tested))]
    # These go before the training people, in a new order, after some others with much longer embeddings.
    moved = [rows.filter(template=old).with_columns(template=new - len(kept)) for new, old in enumerate(kept)]
    added = rows.tail(12).with_columns(pl.col("template") - 1000, pl.col("embedding") * 7, subject=-1)
    changed = pl.concat([added, *moved, rows.filter(split="train")], how="vertical_relaxed")
    before = store(rows).run(method="auto").vectors[-len(tested) :]
    after = store(changed, partition=5).run(method="auto").vectors[2 : 2 + len(kept)]
    np.testing.assert_allclose(after, before[kept - tested[0]], atol=1e-6)


@pytest.mark.parametrize(
    ("offset", "chosen", "expected"),
    [
        (0, {}, ["aggregate.quality=fitted"]),
        (2, {}, ["aggregate.quality=fitted", "aggregate.whiten=true"]),
        (2, {"quality": "fitted"}, ["aggregate.whiten=true"]),
        (2, {"quality": "fitted", "whiten": True}, []),
        (2, {"method": "mean"}, []),
    ],
)
def test_a_failed_assumption_is_named_with_the_setting_that_helps(store, capsys, offset, chosen, expected):
    notes, said = store(crowd(0.5, offset)).run(**chosen).summary["notes"], capsys.readouterr().err
    assert len(notes) == len(expected)
    assert all(setting in note and note in said for setting, note in zip(expected, notes, strict=True))


def test_a_quality_that_depends_on_the_other_tested_faces_is_noted(store):
    alone = store(crowd().filter(split="test"))
    assert "aggregate.quality=relative" in alone.run().summary["notes"][-1]
    assert alone.run(quality="relative").summary["notes"] == []
