"""`compare` and `sweep` through the real stages, on stored embeddings."""

import json
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

from setfr.errors import InputError
from setfr_stages.cli.compare import compare, sweep
from setfr_stages.engine.workspace import create

PEOPLE, TEMPLATES, FACES = 30, 3, 7
FIRST_FACE = """
import numpy as np
from setfr.pooling import Pooled

def first(sets, options):
    return Pooled(sets.faces[..., 0, :], np.ones(sets.quality.shape), None)
"""


def make_workspace(folder, root, embeddings):
    create(folder)
    settings = {
        "dataset": {"name": "manifest", "root": str(root)},
        "encoder": {"name": "precomputed", "path": str(embeddings)},
    }
    (folder / "conf" / "params.yaml").write_text(json.dumps(settings))
    return folder


@pytest.fixture(scope="module")
def faces():
    """Each template has three clean faces, then four copies of a noisy one."""
    rng = np.random.default_rng(0)
    people = rng.normal(size=(PEOPLE, 1, 1, 32))
    noise = rng.normal(size=(PEOPLE, TEMPLATES, 4, 32)) * np.array([1, 1, 1, 3])[:, None]
    return (people + noise)[:, :, [0, 1, 2, 3, 3, 3, 3]].reshape(-1, FACES, 32).astype(np.float32)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, faces):
    root = tmp_path_factory.mktemp("people")
    template = np.arange(len(faces)).repeat(FACES)
    pl.DataFrame({"subject": template // TEMPLATES, "template": template}).write_csv(root / "manifest.csv")
    np.save(root / "all.npy", faces.reshape(-1, 32))
    np.save(root / "half.npy", faces.reshape(-1, 32)[:, :16])
    return make_workspace(tmp_path_factory.mktemp("workspace"), root, root / "all.npy")


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def plain_tar(vectors, far=1e-2):
    a, b = np.triu_indices(len(vectors), 1)
    scores, same = (unit(vectors)[a] * unit(vectors)[b]).sum(axis=1), a // TEMPLATES == b // TEMPLATES
    impostors = np.sort(scores[~same])[::-1]
    return (scores[same] > impostors[int(far * len(impostors))]).mean()


def plain_gmp(faces, lam):
    return np.array([np.linalg.solve(x @ x.T + lam * np.eye(FACES), np.ones(FACES)) @ x for x in unit(faces)])


def results(workspace, command, metric="TAR@FAR=1e-2"):
    table = pl.read_csv(workspace / "reports" / command / f"{command}.csv").filter(scope="full", metric=metric)
    return {row["variant"]: row for row in table.to_dicts()}


def test_methods_plug_ins_and_encoders_match_plain_code_and_leave_the_settings_alone(workspace, faces, capsys):
    settings = (workspace / "conf" / "params.yaml").read_bytes()
    (workspace / "mine.py").write_text(FIRST_FACE)
    half = json.loads(settings)["dataset"]["root"] + "/half.npy"
    plug_in, gmp = f"{workspace}/mine.py:first", "gmp:aggregate.quality=none"
    compare(workspace, [gmp, "mean", plug_in, f"half:aggregate.method=mean,encoder.path={half}"], "mean")

    rows = results(workspace, "compare")
    expected = {
        gmp: plain_tar(plain_gmp(faces, 1)),
        "mean": plain_tar(unit(faces).mean(axis=1)),
        plug_in: plain_tar(faces[:, 0]),
        "half": plain_tar(unit(faces[..., :16]).mean(axis=1)),
    }
    assert len(set(expected.values())) == 4
    assert {name: row["value"] for name, row in rows.items()} == pytest.approx(expected)
    assert rows[gmp]["difference"] == pytest.approx(expected[gmp] - expected["mean"])
    assert 0 < rows[gmp]["difference_low"] < rows[gmp]["difference"] < rows[gmp]["difference_high"]
    assert "Bursty subset, 1:1 verification" in capsys.readouterr().out
    page = (workspace / "reports" / "compare" / "compare.html").read_text(encoding="utf-8")
    assert page.count('class="line"') == 4
    assert (workspace / "conf" / "params.yaml").read_bytes() == settings
    assert not (workspace / "data").exists()


def test_a_sweep_matches_plain_code_and_is_plotted(workspace, faces):
    sweep(workspace, ["aggregate.lambda=100,0.1,3", "aggregate.method=gmp", "aggregate.quality=none"])
    found = [row["value"] for row in results(workspace, "sweep").values()]
    assert found == pytest.approx([plain_tar(plain_gmp(faces, lam)) for lam in (100, 0.1, 3)])
    plot = ElementTree.parse(workspace / "reports" / "sweep" / "sweep.svg")
    assert len(plot.findall(".//{*}circle")) == 3 * 3


def test_a_sweep_that_changes_nothing_says_so(workspace, capsys):
    sweep(workspace, ["aggregate.lambda=1,2", "aggregate.method=mean", "evaluate.replicates=0"])
    assert "no effect on this data and method: lambda=2." in capsys.readouterr().out
    row = results(workspace, "sweep")["lambda=2"]
    assert (row["difference"], row["difference_low"]) == (0, None)


def test_a_mistyped_method_gets_the_nearest_name(workspace):
    with pytest.raises(InputError, match="Did you mean qa_gmp"):
        compare(workspace, ["mean", "qa-gmp"], None)


def test_a_name_stays_text_in_the_page(workspace, hostile):
    compare(workspace, ["mean", f"{hostile}:aggregate.method=gmp"], hostile)
    page = (workspace / "reports" / "compare" / "compare.html").read_text(encoding="utf-8")
    assert "<script" not in page and "&lt;script&gt;" in page


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_with_any_name(workspace, tmp_path):
    compare(workspace, ["mean", r"[λ₄] *Zoë's* \stop {#1 & 5% $x^2_~ <|>`:aggregate.method=gmp"], None)
    shutil.copy(workspace / "reports" / "compare" / "compare.tex", tmp_path)
    (tmp_path / "paper.tex").write_text(r"\documentclass{article}\begin{document}\input{compare}\end{document}")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout
    assert (tmp_path / "paper.pdf").exists()


def test_compare_gives_the_reference_numbers_on_bursty_lfw(shared, tmp_path):
    root = shared / "bursty_lfw"
    workspace = make_workspace(tmp_path, root, root / "features.npy")
    compare(workspace, ["mean", "insightface", "gmp:aggregate.quality=none"], None)
    expected = json.loads((root / "expected.json").read_text())
    for name, row in results(workspace, "compare", "TAR@FAR=1e-3").items():
        reference = expected["tar_at_far"][name.partition(":")[0]]["1e-3"]
        assert row["value"] == pytest.approx(reference, abs=2 / expected["genuine"])
