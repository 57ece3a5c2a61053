"""The ImageNet network that lets the sample run where SFace cannot be downloaded."""

from pathlib import Path

from setfr.encoders.sources import cache_folder, hub_file

REPOSITORY = "timm/resnet18.a1_in1k"
CONVENTIONS = {
    "channel_order": "rgb",
    "mean": [123.675, 116.28, 103.53],
    "std": [58.395, 57.12, 57.375],
    "crop": "five_point",
    "size": 112,
    "output": None,
}
NOTICE = (
    f"SFace could not be downloaded, so the sample runs on {REPOSITORY}, an ImageNet classifier. "
    "This is no face model and its accuracy is not representative. "
    "`setfr-pipe doctor` tries the download again."
)


def stand_in_path() -> Path:
    """Where the exported network is kept. Its presence records that SFace was refused."""
    return cache_folder() / "stand_in" / "resnet18.a1_in1k.onnx"


def stand_in_file() -> Path:
    """ResNet-18 without its classifier as an ONNX file, exported on first use."""
    path = stand_in_path()
    if path.is_file():
        return path
    weights = hub_file(REPOSITORY, "model.safetensors")

    import torch
    from safetensors.torch import load_file
    from torchvision.models import resnet18

    from setfr.encoders.export import export_onnx

    network = resnet18()
    network.load_state_dict(load_file(weights))
    network.fc = torch.nn.Identity()
    return export_onnx(network, path)
