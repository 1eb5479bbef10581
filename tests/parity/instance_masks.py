"""Keel's two forms of instance masks, to and from MMDetection's."""

import numpy as np
from mmdet.structures.mask import BitmapMasks, PolygonMasks


def bitmaps_of(runs, count, height, width):
    bitmaps = np.zeros((count, height, width), np.uint8)
    for number, column, top, bottom in np.asarray(runs):
        bitmaps[number, top:bottom, column] = 1
    return bitmaps


def runs_of(bitmaps):
    columns = np.pad(np.asarray(bitmaps, np.int8).transpose(0, 2, 1), ((0, 0), (0, 0), (1, 1)))
    changes = np.diff(columns)
    return np.column_stack([np.argwhere(changes > 0), np.argwhere(changes < 0)[:, 2]])


def masks_of(sample):
    """A sample's masks, which are all runs or all polygons."""
    count, (height, width) = len(sample["gt_bboxes"]), sample["img"].shape[:2]
    if "gt_mask_outlines" not in sample:
        return BitmapMasks(bitmaps_of(sample["gt_masks"], count, height, width), height, width)
    objects = [{} for _ in range(count)]
    for number, part, *corner in np.asarray(sample["gt_mask_outlines"]):
        objects[int(number)].setdefault(part, []).extend(corner)
    polygons = [[*map(np.array, parts.values())] or [np.zeros(6)] for parts in objects]
    return PolygonMasks(polygons, height, width)
