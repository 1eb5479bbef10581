"""Draws the README's chart: chart.py build/bench.json docs/speed.svg"""

import json
import sys
from pathlib import Path

NAMES = {
    "resnet50": "ResNet-50",
    "retinanet": "RetinaNet",
    "faster_rcnn": "Faster R-CNN",
    "pspnet": "PSPNet",
    "beit": "BEiT-UPerNet",
    "dbnet": "DBNet",
    "crnn": "CRNN",
    "csn": "ir-CSN",
}
#: Those that the results have are drawn.
PANELS = {
    ("tuned", "bf16"): "tuned PyTorch, both in bf16",
    ("tuned", "fp32"): "tuned PyTorch, both in float32",
    ("stock", "fp32"): "MMEngine, both in float32",
    ("stock", "bf16"): "MMEngine in float32, Keel in bf16",
}
LEFT, TOP, PANEL, ROW, LONGEST = 105, 55, 240, 24, 185
HEIGHT = TOP + ROW * len(NAMES) + 10


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{words}</text>'


def panel(left: int, title: str, speedups: dict[str, float], unit: float) -> list[str]:
    parts = [text(left, TOP - 10, title)]
    for row, workload in enumerate(NAMES):
        top, width = TOP + ROW * row, unit * speedups[workload]
        parts += [f'<rect x="{left}" y="{top}" width="{width:.0f}" height="17" fill="#3b7dbf"/>']
        parts += [text(left + width + 5, top + 13, f"{speedups[workload]:.1f}x")]
    return [*parts, f'<path d="M{left + unit:.0f} {TOP - 4}V{HEIGHT - 12}" stroke="#222"/>']


def main(results: str, picture: str) -> None:
    rows = [row for row in json.loads(Path(results).read_text()) if row.get("workload") in NAMES]
    heading = "Keel's training speed on the CPU, over that of (the line is 1x):"
    parts = ['<rect width="100%" height="100%" fill="#fff"/>']
    parts += [text(10, 20, heading, 'font-weight="bold"')]
    parts += [text(10, TOP + ROW * row + 13, name) for row, name in enumerate(NAMES.values())]
    unit = LONGEST / max(row["speedup"] for row in rows)
    left = LEFT
    for kind, title in PANELS.items():
        own = {r["workload"]: r["speedup"] for r in rows if (r["peer"], r["precision"]) == kind}
        if own:
            parts += panel(left, title, own, unit)
            left += PANEL
    size = f'width="{left}" height="{HEIGHT}"'
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    Path(picture).write_text("\n".join([start, *parts, "</svg>\n"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
