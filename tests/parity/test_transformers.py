"""The published DETR against `transformers`. The peers lack that: pip install it and timm."""

import json
import subprocess

import pytest
import torch
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from peer import ROOT, TRAINER, read_metrics

transformers = pytest.importorskip("transformers")
DATA = ROOT.parent / "shared/data/coco128/boxes"
NAME = "facebook/detr-resnet-50"


def detect_with_transformers(truth):
    processor = transformers.DetrImageProcessor.from_pretrained(NAME)
    model = transformers.DetrForObjectDetection.from_pretrained(NAME, use_pretrained_backbone=False)
    ids = {each["name"]: each["id"] for each in truth.cats.values()}
    for number in truth.imgs:
        image = Image.open(DATA / f"images/val2017/{number:012}.jpg").convert("RGB")
        with torch.no_grad():
            outputs = model.eval()(**processor(image, return_tensors="pt"))
        (found,) = processor.post_process_object_detection(outputs, 0, [image.size[::-1]])
        rows = (found[key].tolist() for key in ("scores", "labels", "boxes"))
        for score, label, (left, top, right, bottom) in zip(*rows, strict=True):
            if (category := ids.get(model.config.id2label[label])) is not None:
                box = [left, top, right - left, bottom - top]
                yield {"image_id": number, "category_id": category, "score": score, "bbox": box}


@pytest.mark.skipif(not DATA.exists(), reason="needs coco128")
def test_detr_scores_on_coco128_as_in_transformers(tmp_path):
    config = ROOT / "configs/detection/detr_r50_yolo_data.yaml"
    command = [TRAINER, "test", "--config", config, "--checkpoint", f"hf://{NAME}"]
    command += ["--work-dir", tmp_path, "--cfg-options"]
    options = [f"data={DATA}/config.yaml", f"val_evaluator.outfile_prefix={tmp_path}/val"]
    subprocess.run([*command, *options, "runtime.precision=fp32"], check=True)

    truth = COCO(tmp_path / "val.gt.json")
    theirs = COCOeval(truth, truth.loadRes(list(detect_with_transformers(truth))), "bbox")
    theirs.evaluate()
    theirs.accumulate()
    theirs.summarize()
    ours = read_metrics(tmp_path, "test")[-1]["coco/bbox_mAP"]
    print(json.dumps({"keel": ours, "transformers": theirs.stats[0]}))
    assert ours == pytest.approx(theirs.stats[0], abs=0.002)
