"""The structure that reruns and start-up times rest on."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import setfr
from setfr_stages.graph import CODE, STAGES
from setfr_stages.plan import code_files
from setfr_stages.template import template_root


def test_dvc_yaml_agrees_with_the_graph():
    declared = YAML(typ="safe").load(template_root() / "dvc.yaml")["stages"]
    assert list(declared) == ["plan", *CODE]
    for name, stage in STAGES.items():
        side = name.partition("@")[2]
        body = declared[stage.module].get("do", declared[stage.module])
        deps, outs = ([path.replace("${item}", side) for path in body[kind]] for kind in ("deps", "outs"))
        outs += [path for metric in body.get("metrics", []) for path in metric]
        assert deps[0] == f"plan/{name}.json"
        assert set(deps[1:]) <= {STAGES[source].folder for source in stage.inputs.values()}
        assert set(outs) == {stage.folder, *(f"reports/{file}" for file in stage.published)}


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("module", CODE)
def test_the_fingerprint_covers_the_library_code_that_a_stage_imports(module):
    covered = set(code_files(module))
    library = Path(setfr.__file__).parent
    for file in (file for file in covered if file.suffix == ".py" and not file.is_relative_to(library)):
        for name in (name for name in imports(file) if name.startswith("setfr.") and "errors" not in name):
            source = library.joinpath(*name.split(".")[1:-1] or name.split(".")[1:])
            assert source.with_suffix(".py") in covered or source / "__init__.py" in covered, f"{file}: {name}"


def test_the_library_knows_no_pipeline():
    used = {name.split(".")[0] for file in Path(setfr.__file__).parent.rglob("*.py") for name in imports(file)}
    assert not used & {"setfr_stages", "dvc", "dask", "distributed", "pydantic"}


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [(["cli", "repro"], {"numpy", "polars", "torch"}), (["aggregate", "evaluate", "report"], {"torch", "onnxruntime"})],
)
def test_a_new_lambda_imports_nothing_heavy(modules, unwanted):
    script = "".join(f"import setfr_stages.{name};" for name in modules) + "import sys; print(*sys.modules)"
    assert not unwanted & set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
