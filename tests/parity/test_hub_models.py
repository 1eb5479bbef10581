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


def run_in_keel(model, weights, images, folder):
    """The normalised pixels of four images, and their logits."""
    pipeline = [{"type": "LoadImageFromFile"}, {"type": "Resize", "scale": 224}]
    dataset = {"type": "CustomDataset", "data_root": str(images), "ann_file": "list.txt"}
    basics = {"type": "ImageClassifier", "data_preprocessor": {"mean": [128], "std": [64]}}
    config = {
        "default_scope": "mmpretrain",
        "model": basics | model,
        "train_dataloader": {"batch_size": 4, "dataset": dataset | {"pipeline": pipeline}},
    }
    (folder / "config.json").write_text(json.dumps(config))
    subprocess.run([BUILD / "golden_inputs", folder / "config.json", folder, weights], check=True)
    pixels = load_file(folder / "batch_1_0.safetensors")["img"].permute(0, 3, 1, 2)
    return (pixels - 128.0) / 64, load_file(folder / "outputs.safetensors")["logits"]


@pytest.mark.parametrize("name", MODELS)
@torch.no_grad()
def test_published_weights(name, images, tmp_path):
    pixels, ours = run_in_keel(MODELS[name], f"hf://{name}", images, tmp_path)
    theirs = their_logits(name, pixels, load_file(tmp_path / "weights.safetensors"))
    print(f"{name}: {(ours - theirs).abs().max():.1e}")
    assert theirs.std() > 0.3
    assert (ours - theirs).abs().max() < 1e-4


SIZES = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 24,
}
CONVNEXT = {"type": "ConvNeXt", "arch": {"depths": [1, 2, 1, 1], "channels": [4, 8, 12, 16]}}
STAGES = {"depths": [1, 2, 1, 1], "hidden_sizes": [4, 8, 12, 16], "layer_norm_eps": 1e-6}
OWN_MODELS = {
    "ConvNextForImageClassification": (STAGES, linear(CONVNEXT)),
    "ConvNextV2ForImageClassification": (
        STAGES,
        linear(CONVNEXT | {"use_grn": True, "layer_scale_init_value": 0}),
    ),
    "SegformerForImageClassification": (
        STAGES | {"num_attention_heads": [1, 2, 3, 4]},
        linear(
            {"type": "mmseg.MixVisionTransformer", "embed_dims": 4, "num_layers": [1, 2, 1, 1]}
            | {"num_heads": [1, 2, 3, 4], "norm_cfg": {"type": "LN"}}
        ),
    ),
    "DeiTForImageClassificationWithTeacher": (
        SIZES | {"layer_norm_eps": 1e-6},
        {
            "backbone": {
                "type": "DistilledVisionTransformer",
                "arch": {
                    "embed_dims": 16,
                    "num_layers": 2,
                    "num_heads": 2,
                    "feedforward_channels": 24,
                },
            },
            "head": {"type": "DeiTClsHead", "num_classes": 1000},
        },
    ),
}


@pytest.mark.parametrize("name", OWN_MODELS)
@torch.no_grad()
def test_random_weights_that_transformers_saved(name, images, tmp_path):
    network, (sizes, model) = getattr(transformers, name), OWN_MODELS[name]
    theirs = network(network.config_class(num_labels=1000, **sizes)).eval()
    torch.manual_seed(0)
    for parameter in theirs.parameters():
        parameter.normal_(std=0.3)
    theirs.save_pretrained(tmp_path / "saved")
    pixels, ours = run_in_keel(model, tmp_path / "saved", images, tmp_path)
    assert (ours - theirs(pixels).logits).abs().max() < 1e-4
