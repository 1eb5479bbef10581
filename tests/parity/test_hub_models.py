"""Published classifiers against timm and `transformers`. The peers lack those: pip install them."""

import json
import subprocess

import pytest
import torch
from safetensors.torch import load_file

from peer import BUILD

timm = pytest.importorskip("timm")
transformers = pytest.importorskip("transformers")


def linear(backbone, **others):
    return {"backbone": backbone, "head": {"type": "LinearClsHead", "num_classes": 1000}} | others


def vit(**options):
    head = {"type": "VisionTransformerClsHead", "num_classes": 1000}
    return {"backbone": {"type": "VisionTransformer", **options}, "head": head}


BN = {"type": "BN", "eps": 1e-5}
MODELS = {
    "timm/resnet50.a1_in1k": linear({"type": "ResNet", "depth": 50}),
    "timm/convnext_tiny.fb_in1k": linear({"type": "ConvNeXt", "arch": "tiny"}),
    "timm/swin_tiny_patch4_window7_224.ms_in1k": linear({"type": "SwinTransformer"}),
    "timm/mobilenetv2_100.ra_in1k": linear({"type": "MobileNetV2"}),
    "timm/mobilenetv3_large_100.ra_in1k": {
        "backbone": {"type": "MobileNetV3", "arch": "large", "norm_cfg": BN},
        "head": {
            "type": "StackedLinearClsHead",
            "mid_channels": [1280],
            "num_classes": 1000,
            "act_cfg": {"type": "HSwish"},
        },
    },
    "timm/efficientnet_b0.ra_in1k": linear(
        {"type": "EfficientNet", "conv_cfg": None, "norm_cfg": BN}
    ),
    "timm/deit_small_patch16_224.fb_in1k": vit(arch="deit-small"),
    "microsoft/resnet-50": linear({"type": "ResNet", "depth": 50}),
    "google/vit-base-patch16-224": vit(arch="base", norm_cfg={"type": "LN", "eps": 1e-12}),
    "facebook/dinov2-small": vit(arch="dinov2-small", patch_size=14, layer_scale_init_value=1e-5),
}


def their_logits(name, pixels, weights):
    if name.startswith("timm/"):
        return timm.create_model(f"hf_hub:{name}", pretrained=True).eval()(pixels)
    if "dinov2" not in name:
        return transformers.AutoModelForImageClassification.from_pretrained(name)(pixels).logits
    # It has no head, so it gets the one that Keel drew. Its positions are for 518 pixels.
    features = transformers.AutoModel.from_pretrained(name)(pixels).pooler_output
    return features @ weights["head.layers.head.weight"].T + weights["head.layers.head.bias"]


@pytest.mark.parametrize("name", MODELS)
def test_logits(name, images, tmp_path):
    pipeline = [{"type": "LoadImageFromFile"}, {"type": "Resize", "scale": 224}]
    dataset = {"type": "CustomDataset", "data_root": str(images), "ann_file": "list.txt"}
    config = {
        "default_scope": "mmpretrain",
        "model": {"type": "ImageClassifier", "data_preprocessor": {"mean": [128], "std": [64]}}
        | MODELS[name],
        "train_dataloader": {"batch_size": 4, "dataset": dataset | {"pipeline": pipeline}},
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    command = [BUILD / "golden_inputs", tmp_path / "config.json", tmp_path, f"hf://{name}"]
    subprocess.run(command, check=True)

    pixels = (load_file(tmp_path / "batch_1_0.safetensors")["img"].permute(0, 3, 1, 2) - 128.0) / 64
    with torch.no_grad():
        theirs = their_logits(name, pixels, load_file(tmp_path / "weights.safetensors"))
    difference = (load_file(tmp_path / "outputs.safetensors")["logits"] - theirs).abs().max()
    print(f"{name}: {difference:.1e}")
    assert theirs.std() > 0.3
    assert difference < 1e-4
