"""Hands Keel's samples to each toolbox's models, and lays out their predictions as Keel does."""

import importlib
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from draws import widen_lidar
from instance_masks import masks_of, runs_of
from mmengine.structures import InstanceData, LabelData, PixelData


def structures(toolbox):
    return importlib.import_module(f"{toolbox}.structures")


def stack_padded(rows, padding, length=None):
    length = length or max(len(row) for row in rows)
    result = rows[0].new_full((len(rows), length, *rows[0].shape[1:]), padding)
    for place, row in zip(result, rows, strict=True):
        place[: len(row)] = row
    return result


def ranked_fields(found, boxes, suffix, length):
    """Detections with the best score first."""
    scores, labels = (
        [getattr(each, name + suffix) for each in found] for name in ("scores", "labels")
    )
    orders = [each.argsort(descending=True, stable=True)[:length] for each in scores]
    columns = {"bboxes": (boxes, 0), "scores": (scores, 0), "labels": (labels, -1)}
    return {
        name + suffix: stack_padded([r[o] for r, o in zip(rows, orders, strict=True)], pad, length)
        for name, (rows, pad) in columns.items()
    }


@dataclass
class Feeder:
    model: torch.nn.Module
    #: The fields of each sample, and of the batch that Keel made of them.
    samples: list
    batch: dict
    monkeypatch: pytest.MonkeyPatch

    def data(self):
        return {
            "inputs": [sample["img"].permute(2, 0, 1) for sample in self.samples],
            "data_samples": [self.annotate(sample) for sample in self.samples],
        }

    def annotate(self, sample):
        """The toolbox's data sample."""
        raise NotImplementedError

    def fields_of(self, predicted):
        return {"pred_score": torch.stack([each.pred_score for each in predicted])}

    def outputs_of(self, network):
        """Keel's `raw_outputs`, where `network`, the toolbox's tensor mode, gives the same."""
        return {}

    @staticmethod
    def shapes_of(sample):
        shape = tuple(sample["img"].shape[:2])
        factors = sample["scale_factor"].tolist() if "scale_factor" in sample else [1, 1]
        original = (round(shape[0] / factors[1]), round(shape[1] / factors[0]))
        return {"img_shape": shape, "ori_shape": original, "scale_factor": tuple(factors)}


class Classification(Feeder):
    def data(self):
        data = super().data()
        return data | {"inputs": torch.stack(data["inputs"])}

    def outputs_of(self, network):
        return {"logits": network()}

    def annotate(self, sample):
        return structures("mmpretrain").DataSample().set_gt_label(sample["gt_label"].item())


class Detection(Feeder):
    def outputs_of(self, network):
        if not hasattr(self.model, "bbox_head"):
            return {}
        head = self.model.bbox_head
        if hasattr(self.model, "decoder"):
            return dict(zip(("logits", "boxes"), (x[-1] for x in network()), strict=True))
        widths = {"logits": head.cls_out_channels}
        if not hasattr(head, "integral"):  # Keel's GFL gives the distributions' means.
            widths |= {"deltas": 4}
        widths |= {"kernels": head.num_gen_params} if hasattr(head, "mask_head") else {"quality": 1}
        outputs = network()
        return {
            name: torch.cat([m.permute(0, 2, 3, 1).reshape(len(m), -1, width) for m in maps], 1)
            for (name, width), maps in zip(widths.items(), outputs, strict=False)
            if name == "logits" or "deltas" in widths
        }

    def annotate(self, sample):
        result = structures("mmdet").DetDataSample(metainfo=self.shapes_of(sample))
        boxes = (
            sample["gt_bboxes"].double() if hasattr(self.model, "decoder") else sample["gt_bboxes"]
        )
        objects = InstanceData(bboxes=boxes, labels=sample["gt_bboxes_labels"])
        if "gt_masks" in sample:
            objects.masks = masks_of(sample)
        result.gt_instances = objects[~sample["gt_ignore_flags"]]
        result.ignored_instances = objects[sample["gt_ignore_flags"]]
        return result

    def fields_of(self, predicted):
        found = [each.pred_instances for each in predicted]
        most = self.model.test_cfg.get("rcnn", self.model.test_cfg).max_per_img
        fields = ranked_fields(found, [each.bboxes for each in found], "", most)
        if "masks" in found[0]:
            runs = [torch.from_numpy(runs_of(each.masks)) for each in found]
            fields["masks"] = stack_padded(runs, -1)
        return fields


class Segmentation(Feeder):
    def annotate(self, sample):
        result = structures("mmseg").SegDataSample(metainfo=self.shapes_of(sample))
        result.gt_sem_seg = PixelData(data=sample["gt_seg_map"][None].long())
        return result

    def fields_of(self, predicted):
        maps = [each.pred_sem_seg.data[0] for each in predicted]
        width = max(labels.size(1) for labels in maps)
        wide = [torch.nn.functional.pad(labels, (0, width - labels.size(1))) for labels in maps]
        return {"pred_sem_seg": stack_padded(wide, 0)}


class TextDetection(Feeder):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        names = ("gt_shrink", "gt_shrink_mask", "gt_thr", "gt_thr_mask")
        maps = [self.batch[name].double() for name in names]
        self.model.det_head.module_loss.get_targets = lambda _samples: maps

    def outputs_of(self, network):
        return {"probabilities": network()}

    def annotate(self, sample):
        return structures("mmocr").TextDetDataSample(metainfo=self.shapes_of(sample))

    def fields_of(self, predicted):
        return {"scores": stack_padded([each.pred_instances.scores for each in predicted], -1)}


class TextRecognition(Feeder):
    def annotate(self, sample):
        result = structures("mmocr").TextRecogDataSample(metainfo=self.shapes_of(sample))
        text = self.model.decoder.dictionary.idx2str(sample["gt_text"].tolist())
        result.gt_text = LabelData(item=text)
        result.set_metainfo({"valid_ratio": sample["img"].size(1) / self.batch["img"].size(2)})
        return result

    def fields_of(self, predicted):
        texts = [[*map(ord, each.pred_text.item)] for each in predicted]
        return {"text": stack_padded([torch.tensor(text, dtype=torch.long) for text in texts], -1)}


class Video(Feeder):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.model.backbone.register_forward_pre_hook(lambda _, inputs: inputs[0].double())

    def data(self):
        blank = structures("mmaction").ActionDataSample
        clips = self.batch["imgs"].permute(0, 1, 5, 2, 3, 4)
        sees_frames = self.model.data_preprocessor.format_shape == "NCHW"
        return {
            "inputs": list(clips.transpose(2, 3).flatten(1, 2) if sees_frames else clips),
            "data_samples": [blank().set_gt_label(int(each)) for each in self.batch["gt_label"]],
        }


class Lidar(Feeder):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        widen_lidar(self.monkeypatch, self.model, torch.float64)

    def data(self):
        data = super().data()
        inputs = {"points": [sample["points"] for sample in self.samples]}
        if hasattr(self.model, "img_backbone"):
            inputs["img"] = data["inputs"]
        return data | {"inputs": inputs}

    def annotate(self, sample):
        toolbox = structures("mmdet3d")
        metainfo = self.shapes_of(sample) | {"box_type_3d": toolbox.LiDARInstance3DBoxes}
        metainfo |= {"scale_factor": (1, 1), "lidar2img": np.array(sample["lidar2img"])}
        result = toolbox.Det3DDataSample(metainfo=metainfo)
        boxes = toolbox.LiDARInstance3DBoxes(sample["gt_bboxes_3d"])
        result.gt_instances_3d = InstanceData(bboxes_3d=boxes, labels_3d=sample["gt_labels_3d"])
        return result

    def fields_of(self, predicted):
        found = [each.pred_instances_3d for each in predicted]
        boxes = [each.bboxes_3d.tensor for each in found]
        most = self.model.test_cfg.get("pts", self.model.test_cfg).max_num
        return ranked_fields(found, boxes, "_3d", most)


def text_feeder(model, *rest):
    return (TextDetection if hasattr(model, "det_head") else TextRecognition)(model, *rest)


FEEDERS = {
    "mmpretrain": Classification,
    "mmdet": Detection,
    "mmseg": Segmentation,
    "mmocr": text_feeder,
    "mmaction": Video,
    "mmdet3d": Lidar,
}
