"""Makes a toolbox draw the random numbers that Keel drew, and compute in float64 throughout.

`folder` holds the files of Keel's Dump hook, in its subfolder `dump`.
"""

import importlib
import itertools
import math
import re

import numpy as np
import torch
from mmcv.cnn.bricks import DropPath
from pipelines import KeelRandom
from safetensors.torch import load_file


def key_of(folder, step, layer):
    return load_file(folder / f"dump/keys_{step}_0.safetensors")[layer].item()


def priorities(key, elements):
    """The numbers by which Keel's RandomSampler ranks its candidates."""
    for turn in range(4):
        elements = (
            elements + (key >> 11 * turn & 0x7FFFFFFF) & 0x7FFFFFFF
        ) * 0x2C1B3C6D & 0x7FFFFFFF
        elements ^= elements >> 15
    return elements


def follow_samplers(monkeypatch, folder, config):
    """Makes MMDetection's samplers choose as Keel's did."""
    anchor_head = importlib.import_module("mmdet.models.dense_heads.anchor_head")
    sampler = importlib.import_module("mmdet.models.task_modules.samplers").RandomSampler
    inside_flags, sample = anchor_head.anchor_inside_flags, sampler.sample
    model, batch_size = config["model"], config["train_dataloader"]["batch_size"]
    dense_head = "rpn_head" if "rpn_head" in model else "bbox_head"
    calls, seen = {}, {}

    def note_inside(*arguments):
        seen["inside"] = inside_flags(*arguments)
        return seen["inside"]

    def note_priorities(self, *arguments, **options):
        head = "roi_head" if "feats" in options else dense_head
        calls[head] = calls.get(head, -1) + 1
        stages = model["roi_head"].get("num_stages", 1) if head == "roi_head" else 1
        step, place = divmod(calls[head], stages * batch_size)
        step, (stage, image) = step + 1, divmod(place, batch_size)
        if stage > 0:  # Its candidates are in another order than Keel's, so it must take them all.
            return sample(self, *arguments, **options)
        if head == "roi_head":
            labels = load_file(folder / f"dump/batch_{step}_0.safetensors")["gt_bboxes_labels"]
            places = torch.arange(len(arguments[1].priors))
            total = model["train_cfg"]["rpn_proposal"]["max_per_img"]
            if self.add_gt_as_proposals:
                places = torch.cat([total + (labels[image] >= 0).nonzero()[:, 0], places])
                total += labels.size(1)
        else:
            places, total = seen["inside"].nonzero()[:, 0], len(seen["inside"])
        self.priorities = priorities(key_of(folder, step, head), image * total + places)
        return sample(self, *arguments, **options)

    def choose(self, gallery, count):
        return gallery[self.priorities[gallery].topk(count).indices]

    monkeypatch.setattr(anchor_head, "anchor_inside_flags", note_inside)
    monkeypatch.setattr(sampler, "sample", note_priorities)
    monkeypatch.setattr(sampler, "random_choice", choose)


def follow_mixing(monkeypatch, folder):
    """Makes MMPreTrain's one Mixup or CutMix draw what Keel's did."""
    random = KeelRandom(key_of(folder, 1, "mix") % 2**64)
    random.replace_numpys(monkeypatch)
    monkeypatch.setattr(np.random, "choice", lambda *_, **__: 0)
    monkeypatch.setattr(torch, "randperm", lambda count: torch.tensor(random.permutation(count)))


def key_layers(name, rules):
    """The layers of Keel's whose keys the toolbox's dropout of that name takes, call by call."""
    pattern = next(pattern for pattern in rules if re.search(pattern, name))
    return itertools.cycle([re.sub(pattern, layer, name) for layer in rules[pattern]])


OWNER = {r"\.\w+$": [""]}
HEAD_LAYERS = {"DAHead": [".pam_conv_seg", ".cam_conv_seg", ""], "ANNHead": [".bottleneck", ""]}
BRANCH_LAYERS = {
    "BEiTTransformerEncoderLayer": [".attn", ".ffn"],
    "PoolFormerBlock": [".norm1", ".norm2"],
    "RIFormerBlock": [".norm1", ".norm2"],
    "MixingBlock": [".norm1", ".norm2"],
}


def follow_dropouts(folder):
    """Makes each of a runner's dropouts use the key that Keel's layer had in that step."""

    def prepare(runner):
        def follow(module, probability, layers, shape):
            def forward(x):
                if not module.training or probability == 0:
                    return x
                key = key_of(folder, runner.iter + 1, next(layers))
                draws = torch.rand(shape(x), generator=torch.Generator().manual_seed(key))
                return x * (draws >= probability) / (1 - probability)

            module.forward = forward

        def leading(count):
            return lambda x: (*x.shape[:count], *[1] * (x.dim() - count))

        for name, module in runner.model.named_modules():
            owner = name.rpartition(".")[0]
            kind = type(runner.model.get_submodule(owner)).__name__
            parts = (HEAD_LAYERS | BRANCH_LAYERS).get(kind, [""])
            layers = itertools.cycle([owner + part for part in parts])
            if isinstance(module, torch.nn.Dropout2d):
                follow(module, module.p, layers, leading(2))
            elif isinstance(module, DropPath):
                follow(module, module.drop_prob, layers, leading(1))
            elif runner.cfg.model.type in PARALLEL_DROPOUTS:
                continue
            elif name.endswith("attn_drop"):
                # Upstream's BEiT never hands the rate on to its attention.
                rate = runner.cfg.model.backbone.get("attn_drop_rate", 0)
                follow(module, rate, itertools.repeat(f"{owner}.qkv"), lambda x: x.shape)
            elif isinstance(module, torch.nn.Dropout):
                follow(module, module.p, layers, lambda x: x.shape)

    return prepare


DETR_LAYERS = {
    r"ffn\.layers\.2$": ["ffn.layers.1"],
    r"\.0\.2$": [".0.0"],
    r"\.dropout(_layer)?$": [""],
    "$": [""],
}
#: The models whose dropouts draw each element's number from its place, and their layers' keys.
PARALLEL_DROPOUTS = {
    "DETR": DETR_LAYERS,
    "DINO": DETR_LAYERS,
    "SATRN": {r"attention\.dropout$": ["linear_q"]} | OWNER,
    "SVTR": {
        "pos_drop$": ["patch_embed.net"],
        "attn_drop$": ["qkv"],
        "proj_drop$": ["proj"],
        r"mlp\.drop$": ["mlp.fc1", "mlp.fc2"],
    }
    | OWNER,
}


def follow_parallel_dropouts(monkeypatch, folder, model):
    """Makes such a model's dropouts draw what Keel's did in the first step."""
    current = []

    def dropout(x, p=0.5, training=True, *_):
        if not training or p == 0:
            return x
        key = key_of(folder, 1, next(current[-1]))
        draws = priorities(key, torch.arange(x.numel())).view(x.shape)
        return x * (draws >= int(p * 2**31)) / (1 - p)

    for name, module in model.named_modules():
        if isinstance(module, torch.nn.Dropout | torch.nn.MultiheadAttention):
            layers = key_layers(name, PARALLEL_DROPOUTS[type(model).__name__])
            module.register_forward_pre_hook(lambda *_, layers=layers: current.append(layers))
    monkeypatch.setattr(torch.nn.functional, "dropout", dropout)


def follow_denoising(monkeypatch, folder, generator, counts):
    """Makes DINO disturb its queries as Keel did, for images with those `counts` of objects."""
    shape = (len(counts), 2 * generator.get_num_groups(max(counts)), max(counts), 6)
    numbers = torch.arange(math.prod(shape)).view(shape)
    draws = priorities(key_of(folder, 1, "dn_query_generator"), numbers).double() / 2**31
    draws = torch.cat([own[:, :n] for own, n in zip(draws, counts, strict=True)], 1).flatten(0, 1)
    labels, shifts = (draws[:, 1] * generator.num_classes).long(), 2 * draws[:, 2:] - 1

    def whole(like, *_, **__):
        return labels[like] if like.dim() == 1 else (shifts > 0).double()

    monkeypatch.setattr(torch, "rand_like", lambda x: draws[:, 0] if x.dim() == 1 else shifts.abs())
    monkeypatch.setattr(torch, "randint_like", whole)


def widen_everything(monkeypatch):
    """For code that names float32 wherever it makes a tensor."""
    zeros = torch.zeros
    monkeypatch.setattr(torch, "zeros", lambda *a, **k: zeros(*a, **{"dtype": torch.float64} | k))
    monkeypatch.setattr(torch.Tensor, "float", torch.Tensor.double)
    for name in ("float", "float32"):
        monkeypatch.setattr(torch, name, torch.float64)


def widen_operators(monkeypatch):
    """MMCV's NMS has no float64 form, and binary cross-entropies round to float32."""
    extension = importlib.import_module("mmcv.ops.nms").ext_module
    nms, entropy = extension.nms, torch.nn.functional.binary_cross_entropy_with_logits

    soft_nms, single = extension.softnms, torch.float32

    def shifted_soft_nms(boxes, scores, found, **options):
        narrow = found.to(single)
        kept = soft_nms((boxes - boxes.min()).to(single), scores.to(single), narrow, **options)
        found.copy_(narrow)
        return kept

    def ranked_nms(boxes, scores, **options):
        ranks = scores.argsort(descending=True, stable=True).argsort()
        return nms(boxes.to(single), -ranks.to(single), **options)

    def wide_entropy(logits, targets, *others, **options):
        return entropy(logits, targets.to(logits.dtype), *others, **options)

    widen_psa_mask(monkeypatch)
    monkeypatch.setattr(extension, "nms", ranked_nms)
    monkeypatch.setattr(extension, "softnms", shifted_soft_nms)
    monkeypatch.setattr(torch.nn.functional, "binary_cross_entropy_with_logits", wide_entropy)


def widen_psa_mask(monkeypatch):
    """MMCV's PSAMask has no float64 form. It only moves values, so it is asked where they go."""
    mask = importlib.import_module("mmcv.ops").PSAMask
    forward = mask.forward

    def move(layer, scores):
        places = forward(layer, torch.arange(1.0, scores.numel() + 1).view(scores.shape))
        return torch.nn.functional.pad(scores.flatten(), (1, 0))[places.long()]

    monkeypatch.setattr(mask, "forward", move)


def widen_casts(monkeypatch):
    """FCOS, ATSS and the mixing of labels call `float()` on what should stay in float64."""
    monkeypatch.setattr(torch.Tensor, "float", torch.Tensor.double)
    atss = importlib.import_module("mmdet.models.dense_heads").ATSSHead
    target = atss.centerness_target
    monkeypatch.setattr(atss, "centerness_target", lambda head, a, b: target(head, a.double(), b))


def widen_lidar(monkeypatch, model, dtype):
    """MMDetection3D narrows the losses' inputs, and the points that it projects, to float32."""

    def widen(_module, _inputs, output):
        inputs = output["inputs"]
        inputs["points"] = [points.to(dtype) for points in inputs["points"]]
        inputs["voxels"]["voxels"] = inputs["voxels"]["voxels"].to(dtype)

    model.data_preprocessor.register_forward_hook(widen)
    head = importlib.import_module("mmdet3d.models.dense_heads.anchor3d_head")
    monkeypatch.setattr(head, "cast_tensor_type", lambda tensors, dst_type: tensors)
    fusion = importlib.import_module("mmdet3d.models.layers.fusion_layers.point_fusion")
    monkeypatch.setattr(fusion, "apply_3d_transformation", lambda points, *_, **__: points)
    # Its rotated NMS wants scores of the boxes' type, which is float32.
    nms = importlib.import_module("mmdet3d.models.layers.box3d_nms")
    rotated = nms.nms_rotated
    monkeypatch.setattr(nms, "nms_rotated", lambda b, s, limit: rotated(b.to(s), s, limit))


def mend_focal_loss(monkeypatch):
    """On a CPU, MMSegmentation's FocalLoss has `target[:, n]` where it means `target[:, :n]`."""
    one_hot = torch.nn.functional.one_hot

    def in_every_column(labels, num_classes):
        return one_hot(labels, num_classes)[:, None, :-1].expand(-1, num_classes, -1)

    monkeypatch.setattr(torch.nn.functional, "one_hot", in_every_column)
