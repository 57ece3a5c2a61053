from ruamel.yaml import YAML

from setfr_stages.engine.graph import MODULES, STAGES
from setfr_stages.storage.places import PUBLISHED, stage_folder
from setfr_stages.storage.template import template_root


def test_dvc_yaml_agrees_with_the_graph():
    declared = YAML(typ="safe").load(template_root() / "dvc.yaml")["stages"]
    assert list(declared) == ["plan", *MODULES]
    for name, stage in STAGES.items():
        side = name.partition("@")[2]
        body = declared[stage.module].get("do", declared[stage.module])
        deps, outs = ([path.replace("${item}", side) for path in body[kind]] for kind in ("deps", "outs"))
        outs += [path for metric in body.get("metrics", []) for path in metric]
        assert deps[0] == f"plan/{name}.json"
        assert set(deps[1:]) <= {str(stage_folder(source)) for source in stage.inputs.values()}
        assert set(outs) == {str(stage_folder(name)), *(f"reports/{file}" for file in PUBLISHED.get(name, ()))}
