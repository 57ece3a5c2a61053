import zipfile

import pytest
from ruamel.yaml import YAML

from setfr_stages.engine.upgrade import upgrade
from setfr_stages.settings.load import load_settings, read_params
from setfr_stages.storage.template import template_root

OURS = (template_root() / "dvc.yaml").read_text()


@pytest.fixture
def old(tmp_path):
    with zipfile.ZipFile(template_root() / "tests/commands/stored/format-1.zip") as archive:
        archive.extractall(tmp_path, ["dvc.yaml", "conf/params.yaml"])
    return tmp_path


def upgraded(root, capsys):
    upgrade(read_params(root), load_settings(root), root)
    return "".join(capsys.readouterr())


def test_an_unedited_dvc_yaml_is_replaced_with_a_notice_and_the_settings_keep_their_meaning(old, capsys):
    params = old / "conf/params.yaml"
    params.write_text(params.read_text().replace("tiny/features.npy", f"{old}/tiny/features.npy"))
    before, said = load_settings(old), upgraded(old, capsys)
    assert "dvc.yaml: updated" in said and "made encoder.path relative" in said and "detect, report" in said
    assert (old / "dvc.yaml").read_text() == OURS
    assert read_params(old)["encoder"]["path"] == "tiny/features.npy"
    assert load_settings(old) == before
    assert upgraded(old, capsys) == ""


def test_an_edited_one_is_left_and_its_owner_is_told_what_to_add(old, capsys):
    edited = (old / "dvc.yaml").read_text() + "# mine\n"
    (old / "dvc.yaml").write_text(edited)
    advice = [line.split(":", 1) for line in upgraded(old, capsys).splitlines() if line.startswith("  under ")]
    assert (old / "dvc.yaml").read_text() == edited
    stages = YAML(typ="safe").load(edited)["stages"]
    for place, addition in advice:
        body = stages[place.split()[1]]
        body.get("do", body).update(YAML(typ="safe").load(addition))
    assert stages == YAML(typ="safe").load(OURS)["stages"]
    (old / "dvc.yaml").write_text(OURS + "# mine\n")
    assert upgraded(old, capsys) == ""
