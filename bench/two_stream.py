"""TwoStream-SLR in plain PyTorch on torchvision's S3D, written from the model's description.

SLRT's own code has no licence, so this is the reference of the parity tests and the tuned peer of
the benchmark. As a program it is called like tuned.py, and trains on one batch kept in memory.
"""

import re
import sys
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
import yaml
from torch import Tensor, nn
from torchvision.models.video import s3d

from tuned import announce_step

CHANNELS = (64, 192, 480, 832)
BLOCKS = (slice(0, 1), slice(1, 4), slice(4, 7), slice(7, 13))


def slrt_name(name: str) -> str:
    """What SLRT, and so Keel, calls the weight of this name."""
    head, found, tail = name.partition("features.")
    if not found:
        return name
    if separable := re.fullmatch(r"([03]|\d+\.branch[12]\.1)\.([01])\.([01])\.(\w+)", tail):
        place, axis, layer, weight = separable.groups()
        return f"{head}base.{place}.{('conv', 'bn')[int(layer)]}_{'st'[int(axis)]}.{weight}"
    place, layer, weight = tail.replace("branch0", "branch0.0").rsplit(".", 2)
    return f"{head}base.{place}.{('conv', 'bn')[int(layer)]}.{weight}"


def named(**children: nn.Module) -> Any:
    return nn.ModuleDict(children)


class Enlarger(nn.Module):
    def __init__(self, inputs: int, outputs: int, time_stride: int) -> None:
        super().__init__()
        self.conv_trans_s = nn.ConvTranspose3d(
            inputs, outputs, (1, 3, 3), (1, 2, 2), (0, 1, 1), bias=False
        )
        self.conv_trans_t = nn.ConvTranspose3d(
            outputs, outputs, (3, 1, 1), (time_stride, 1, 1), (1, 0, 0), bias=False
        )
        self.bn_s, self.bn_t = (nn.BatchNorm3d(outputs, 1e-3, 1e-3) for _ in range(2))

    def forward(self, maps: Tensor, size: torch.Size) -> Tensor:
        maps = self.bn_s(self.conv_trans_s(maps, (maps.shape[2], *size[1:]))).relu_()
        return F.relu(self.bn_t(self.conv_trans_t(maps, size)), inplace=True)


class Head(nn.Module):
    def __init__(self, inputs: int, glosses: int, hidden: int, inner: int, dropout: float) -> None:
        super().__init__()
        self.fc1, self.dropout = nn.Linear(inputs, hidden), nn.Dropout(dropout)
        self.bn1 = named(norm=nn.BatchNorm1d(hidden))
        convolutions = nn.Sequential(
            nn.Conv1d(hidden, inner, 3, padding=1),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Conv1d(inner, hidden, 3, padding=1),
            nn.Dropout(dropout),
        )
        self.feedforward = named(layer_norm=nn.LayerNorm(hidden, 1e-6), pwff_layer=convolutions)
        self.layer_norm = nn.LayerNorm(hidden, 1e-6)
        self.gloss_output_layer = nn.Linear(hidden, glosses)

    def forward(self, features: Tensor, steps: Tensor) -> Tensor:
        """Log probabilities, as [N, T, glosses]."""
        x = self.fc1(features)
        times = torch.arange(x.shape[1], device=x.device)
        real = (times < steps[:, None]) | (not self.training)  # SLRT masks in training only.
        x = x.masked_scatter(real[..., None], self.bn1.norm(x[real])).relu()
        channels = torch.arange(x.shape[2], device=x.device, dtype=self.fc1.weight.dtype)
        angles = times[:, None] / 1e4 ** (channels // 2 * 2 / x.shape[2])
        x = self.dropout(x + torch.where(channels % 2 == 0, angles.sin(), angles.cos()))
        x = x + self.feedforward.pwff_layer(self.feedforward.layer_norm(x).mT).mT
        logits = self.gloss_output_layer(self.layer_norm(x))
        return F.log_softmax(logits, 2, dtype=self.fc1.weight.dtype)


def new_stream(inputs: int) -> Any:
    features = s3d().features[: BLOCKS[-1].stop]
    features[0][0][0] = nn.Conv3d(inputs, 64, (1, 7, 7), (1, 2, 2), (0, 3, 3), bias=False)
    enlargers = nn.ModuleList([Enlarger(832, 480, 2), Enlarger(480, 192, 1)])
    return named(backbone=named(features=features), pyramid=named(upsample_layers=enlargers))


def heatmaps(points: Tensor, sigmas: Tensor, size: torch.Size) -> Tensor:
    """From -1 to 1, at half of the frames' even size."""
    rows, columns = (torch.arange(0.5, side, 2).to(sigmas) for side in size)
    x, y = (points[..., axis].mT[..., None] for axis in range(2))
    across = ((columns - x) / sigmas[:, 0, None, None, None]).square().div(-2).clamp_min(-30).exp()
    down = ((rows - y) / sigmas[:, 1, None, None, None]).square().div(-2).clamp_min(-30).exp()
    return (2 * down[..., None] * across[..., None, :]).sub_(1)


class TwoStream(nn.Module):
    def __init__(
        self, keypoints: int, glosses: int, hidden: int = 512, inner: int = 2048, drop: float = 0.1
    ) -> None:
        super().__init__()

        def laterals(kind: Any) -> nn.Module:
            shape = {"kernel_size": (7, 3, 3), "stride": (1, 2, 2), "padding": (3, 1, 1)}
            return nn.ModuleList(named(conv=kind(c, c, **shape, bias=False)) for c in CHANNELS[:3])

        def head(inputs: int) -> Head:
            return Head(inputs, glosses, hidden, inner, drop)

        self.visual_backbone_twostream = named(
            rgb_stream=new_stream(3),
            pose_stream=new_stream(keypoints),
            rgb_stream_lateral=laterals(nn.ConvTranspose3d),
            pose_stream_lateral=laterals(nn.Conv3d),
        )
        self.visual_head, self.visual_head_keypoint = head(832), head(832)
        self.visual_head_remain = nn.ModuleList([head(192), head(480)])
        self.visual_head_keypoint_remain = nn.ModuleList([head(192), head(480)])
        self.visual_head_fuse = head(1664)
        self.visual_backbone_twostream.rgb_stream.backbone.features[0].requires_grad_(False).eval()

    def levels(self, rgb: Tensor, pose: Tensor) -> list[list[Tensor]]:
        """The three levels of each stream's pyramid, as [N, T, C], from the finest."""
        pair, stages = self.visual_backbone_twostream, []
        for number, block in enumerate(BLOCKS):
            rgb = pair.rgb_stream.backbone.features[block](rgb)
            pose = pair.pose_stream.backbone.features[block](pose)
            if number < 3:
                up = pair.rgb_stream_lateral[number].conv(pose, rgb.shape[2:])
                rgb, pose = rgb + up, pose + pair.pose_stream_lateral[number].conv(rgb)
            stages.append((rgb, pose))
        result = []
        for side, stream in enumerate((pair.rgb_stream, pair.pose_stream)):
            maps = [stages[3][side]]
            for enlarger, finer in zip(stream.pyramid.upsample_layers, stages[2:0:-1], strict=True):
                maps.insert(0, finer[side] + enlarger(maps[0], finer[side].shape[2:]))
            result.append([level.mean((3, 4)).mT for level in maps])
        return result

    def forward(self, batch: dict[str, Tensor], sigma: float = 8) -> dict[str, Tensor]:
        """The losses of a batch in Keel's layout: frames are [N, T, H, W, RGB]. S3D takes BGR."""
        dtype = self.visual_head.fc1.weight.dtype
        frames = batch["imgs"].flip(4).permute(0, 4, 1, 2, 3).to(dtype) / 127.5 - 1
        maps = heatmaps(
            batch["keypoint"], sigma * batch["scale_factor"].to(dtype), frames.shape[3:]
        )
        rgb, pose = self.levels(frames, maps.contiguous(memory_format=torch.channels_last_3d))

        def read(head: nn.Module, features: Tensor) -> tuple[Tensor, Tensor]:
            steps = batch["lengths"] * features.shape[1] // frames.shape[2]
            logs, labels = head(features, steps), batch["glosses"]
            sizes = (labels >= 0).sum(1)
            total = F.ctc_loss(logs.transpose(0, 1), labels, steps, sizes, 0, "sum", True)
            return logs, total / len(labels)

        main = {
            "rgb": read(self.visual_head, rgb[2]),
            "keypoint": read(self.visual_head_keypoint, pose[2]),
            "fuse": read(self.visual_head_fuse, torch.cat([pose[2], rgb[2]], 2)),
        }
        losses = {f"loss_{name}": loss for name, (_, loss) in main.items()}
        for i in range(2):
            losses["loss_rgb"] += 0.2 * read(self.visual_head_remain[i], rgb[i])[1]
            losses["loss_keypoint"] += 0.5 * read(self.visual_head_keypoint_remain[i], pose[i])[1]
        teacher = torch.stack([logs.detach().exp() for logs, _ in main.values()]).mean(0)
        for name, (logs, _) in main.items():
            losses[f"loss_taught_{name}"] = F.kl_div(logs, teacher, reduction="batchmean")
        return losses


def main(path: str, precision: str, device: str, mode: str = "eager") -> None:
    config = yaml.safe_load(Path(path).read_text())
    frames, side, keypoints, glosses = config["max_frames"], config["side"], 79, 1235
    batch = {
        "imgs": torch.randint(256, (1, frames, side, side, 3), dtype=torch.uint8),
        "keypoint": side * torch.rand(1, frames, keypoints, 2),
        "scale_factor": torch.ones(1, 2),
        "lengths": torch.tensor([frames]),
        "glosses": torch.randint(1, glosses, (1, frames // 12)),
    }
    batch = {name: tensor.to(device) for name, tensor in batch.items()}
    model: Any = TwoStream(keypoints, glosses).to(device)
    model.to(memory_format=torch.channels_last_3d)
    torch.backends.cudnn.benchmark = True
    if mode == "compile":
        model.levels = torch.compile(model.levels)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    rule = config["optim_wrapper"]["optimizer"]
    optimizer = getattr(torch.optim, rule.pop("type"))(trained, **rule, fused=True)
    queued = None
    for _ in range(config["steps"]):
        with torch.autocast(device, torch.bfloat16, precision == "bf16"):
            losses = model(batch)
        torch.stack([*losses.values()]).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        queued = announce_step(device, queued)


if __name__ == "__main__":
    main(*sys.argv[1:])
