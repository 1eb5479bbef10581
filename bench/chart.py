"""Draws the README's chart from files of results: chart.py docs/speed.svg build/bench.json ..."""

import json
import sys
from pathlib import Path

from targets import against_each_peer

NAMES = {
    "resnet50": "ResNet-50",
    "swin": "Swin-T",
    "convnext": "ConvNeXt-T",
    "vit": "ViT-B",
    "retinanet": "RetinaNet",
    "faster_rcnn": "Faster R-CNN",
    "mask_rcnn": "Mask R-CNN",
    "dino": "DINO",
    "rtmdet": "RTMDet",
    "yolox": "YOLOX",
    "pspnet": "PSPNet",
    "deeplabv3plus": "DeepLabV3+",
    "beit": "BEiT-UPerNet",
    "segformer": "SegFormer",
    "dbnet": "DBNet",
    "crnn": "CRNN",
    "csn": "ir-CSN",
    "two_stream": "TwoStream-SLR",
    "mvxnet": "MVX-Net",
}
PANELS = {"fp32": "Both in float32", "bf16": "Both in bf16"}
LEFT, TOP, PANEL, ROW, LONGEST = 120, 55, 260, 21, 205
WIDTH, HEIGHT = LEFT + PANEL * len(PANELS), TOP + ROW * len(NAMES) + 10


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{words}</text>'


def panel(left: int, title: str, speedups: dict[str, float], unit: float) -> list[str]:
    parts = [text(left, TOP - 10, title)]
    for row, workload in enumerate(NAMES):
        if workload not in speedups:
            continue
        top, width = TOP + ROW * row, unit * speedups[workload]
        parts += [f'<rect x="{left}" y="{top}" width="{width:.0f}" height="16" fill="#3b7dbf"/>']
        parts += [text(left + width + 5, top + 13, f"{speedups[workload]:.1f}x")]
    return [*parts, f'<path d="M{left + unit:.0f} {TOP - 4}V{HEIGHT - 12}" stroke="#222"/>']


def main(picture: str, *results: str) -> None:
    rows = [row for path in results for row in json.loads(Path(path).read_text())]
    panels = {
        title: {name: own[0]["speedup"] for name, own in against_each_peer(rows, precision).items()}
        for precision, title in PANELS.items()
    }
    heading = (
        "Keel's training speed on a CPU, over the fastest PyTorch peer that was run (the line)"
    )
    parts = ['<rect width="100%" height="100%" fill="#fff"/>']
    parts += [text(10, 20, heading, 'font-weight="bold"')]
    parts += [text(10, TOP + ROW * row + 13, name) for row, name in enumerate(NAMES.values())]
    unit = LONGEST / max(speedup for own in panels.values() for speedup in own.values())
    for number, (title, speedups) in enumerate(panels.items()):
        parts += panel(LEFT + PANEL * number, title, speedups, unit)
    size = f'width="{WIDTH}" height="{HEIGHT}"'
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    Path(picture).write_text("\n".join([start, *parts, "</svg>\n"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
