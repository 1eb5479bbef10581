"""Pipelines against MMDetection's, box by box and pixel by pixel, with the same random numbers."""

import json

import numpy as np
import pytest
from instance_masks import masks_of
from mmengine.registry import DATASETS, TRANSFORMS, DefaultScope
from PIL import Image
from pipelines import KeelRandom, load_samples, step
from scipy.ndimage import maximum_filter

COUNT = 40


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Generated pictures of many shapes, with up to five outlined objects or crowds each."""
    folder = tmp_path_factory.mktemp("boxes")
    random = np.random.default_rng(0)
    images, annotations = [], []
    for number in range(COUNT):
        width, height = random.integers(40, 130, 2).tolist()
        pixels = random.integers(0, 256, (9, 9, 3), np.uint8)
        Image.fromarray(pixels).resize((width, height)).save(folder / f"{number}.png")
        images.append(
            {"id": number, "file_name": f"{number}.png", "width": width, "height": height}
        )
        for _ in range(number % 6):
            corner = random.uniform(0, 0.7, 2) * (width, height)
            size = random.uniform(0.2, 1, 2) * ((width, height) - corner)
            outline = np.array([[0, 0], [0.5, 0.3], [0.8, 0], [0.8, 0.8], [0, 0.8]])
            corners = corner + size * (outline + random.uniform(0, 0.2, (1 + number % 2, 5, 2)))
            annotations.append(
                {
                    "id": len(annotations),
                    "image_id": number,
                    "category_id": int(random.integers(3)),
                    "bbox": [*corner, *size],
                    "segmentation": corners.reshape(-1, 10).tolist(),
                    "area": size.prod(),
                    "iscrowd": int(random.uniform() < 0.2),
                }
            )
    categories = [{"id": number, "name": name} for number, name in enumerate("abc")]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "boxes.json").write_text(json.dumps(content))
    return {
        "data_root": str(folder),
        "ann_file": "boxes.json",
        "data_prefix": {"img": ""},
        "metainfo": {"classes": list("abc")},
    }


def crop(size, kind="absolute", **options):
    return step("RandomCrop", crop_size=size, crop_type=kind, **options)


FLIP = step("RandomFlip", prob=0.9, direction=["horizontal", "vertical", "diagonal"])
EXPAND = step("Expand", mean=[123.675, 116.28, 103.53], ratio_range=(1, 3))
RESIZE = step("Resize", scale=(133, 80), keep_ratio=True)

# Each with the most that any pixel may differ by, of 255.
CASES = [
    ([RESIZE], 1),
    ([step("Resize", scale=(50, 70))], 1),
    ([step("Resize", scale_factor=(1.5, 0.7))], 1),
    ([step("RandomResize", scale=[(133, 48), (150, 80)], keep_ratio=True)], 1),
    ([step("RandomResize", scale=(100, 60), ratio_range=(0.3, 2.0))], 1),
    ([step("RandomChoiceResize", scales=[(48, 133), (64, 133), (80, 133)], keep_ratio=True)], 1),
    ([FLIP], 0),
    ([crop((30, 50))], 0),
    ([crop((20, 20), allow_negative_crop=True)], 0),
    ([crop((30, 90), "absolute_range")], 0),
    ([crop((0.3, 0.6), "relative")], 0),
    ([crop((0.3, 0.6), "relative_range")], 0),
    ([crop((40, 40), bbox_clip_border=False), FLIP, RESIZE | {"clip_object_border": False}], 1),
    ([crop((40, 40), bbox_clip_border=False), RESIZE], 1),
    ([step("Pad", size=(100, 70), pad_val={"img": (1, 2, 3)})], 0),
    ([step("Pad", size_divisor=32, pad_val=114), FLIP], 0),
    ([step("Pad", pad_to_square=True, size_divisor=16)], 0),
    *(
        ([step("Pad", size=(200, 150), padding_mode=m)], 0)
        for m in ("edge", "reflect", "symmetric")
    ),
    ([step("PhotoMetricDistortion")], 0.002),
    ([step("YOLOXHSVRandomAug", hue_delta=20)], 2),
    ([EXPAND], 0),
    ([step("MinIoURandomCrop")], 0),
    ([step("FilterAnnotations", min_gt_bbox_wh=(30, 20))], 0),
    ([step("FilterAnnotations", min_gt_bbox_wh=(30, 20), keep_empty=False)], 0),
    ([step("RandomChoice", transforms=[FLIP, [crop((50, 50)), RESIZE]], prob=[0.25, 0.75])], 1),
    ([step("RandomApply", transforms=[EXPAND, FLIP])], 0),
    ([step("PhotoMetricDistortion"), EXPAND, step("MinIoURandomCrop"), RESIZE, FLIP], 0.02),
]


def pairs_of_samples(dataset, steps, tmp_path, monkeypatch):
    """Keel's and MMDetection's, which must drop the same ones."""
    pipeline = [step("LoadImageFromFile"), *steps]
    keel_dataset = dataset | step("CocoDataset", pipeline=[step("SeedByName"), *pipeline])
    samples, _ = load_samples(keel_dataset, "mmdet", tmp_path)
    assert len(samples) > COUNT / 3

    with DefaultScope.overwrite_default_scope("mmdet"):
        upstream = DATASETS.build(dataset | step("CocoDataset", pipeline=pipeline))
    for number in range(COUNT):
        KeelRandom(number).replace_numpys(monkeypatch)
        theirs, ours = upstream.prepare_data(number), samples.get(f"{number}.png")
        assert (ours is None) == (theirs is None)
        if ours is not None:
            yield ours, theirs


def assert_same_masks(ours, theirs, slack=0):
    """No pixel of either side's mask is further than `slack` from the other's."""
    assert len(ours["gt_bboxes"]) == len(theirs["gt_masks"])
    if len(ours["gt_bboxes"]):
        pair = [masks.to_ndarray().astype(bool) for masks in (masks_of(ours), theirs["gt_masks"])]
        for own, other in (pair, pair[::-1]):
            assert not (own & ~maximum_filter(other, (1, 2 * slack + 1, 2 * slack + 1))).any()
        np.testing.assert_allclose(ours["gt_bboxes"], theirs["gt_bboxes"].tensor, atol=1e-3)


@pytest.mark.parametrize(("steps", "tolerance"), CASES, ids=str)
def test_boxes_and_pixels(dataset, tmp_path, monkeypatch, steps, tolerance):
    steps = [step("LoadAnnotations"), *steps]
    for ours, theirs in pairs_of_samples(dataset, steps, tmp_path, monkeypatch):
        assert (ours["img"].shape, ours["img"].dtype) == (theirs["img"].shape, theirs["img"].dtype)
        assert np.abs(ours["img"].astype(float) - theirs["img"]).max() <= tolerance
        assert ours["gt_bboxes"].tolist() == theirs["gt_bboxes"].tensor.tolist()
        for name in ("gt_bboxes_labels", "gt_ignore_flags", "scale_factor"):
            assert list(ours.get(name, [])) == list(theirs.get(name, []))


MOVING = [
    [],
    [RESIZE, FLIP],
    [step("RandomResize", scale=(100, 60), ratio_range=(0.3, 2.0))],
    [crop((30, 50), recompute_bbox=True, allow_negative_crop=True)],
    [crop((0.3, 0.6), "relative_range"), step("Pad", size=(150, 140)), FLIP],
]


@pytest.mark.parametrize(
    ("steps", "fills"),
    [
        *((steps, fills) for steps in MOVING for fills in (True, False)),
        # For polygons, MMDetection cannot expand, and counts twice where parts overlap.
        ([step("FilterAnnotations", by_mask=True, min_gt_mask_area=150, keep_empty=False)], True),
        ([EXPAND, step("MinIoURandomCrop")], True),
    ],
    ids=str,
)
def test_masks(dataset, tmp_path, monkeypatch, steps, fills):
    steps = [step("LoadAnnotations", with_mask=True, poly2mask=fills), *steps]
    for ours, theirs in pairs_of_samples(dataset, steps, tmp_path, monkeypatch):
        assert_same_masks(ours, theirs)


MIXING = [
    step("Mosaic", img_scale=(96, 64)),
    step("Mosaic", img_scale=(64, 64), center_ratio_range=(0.2, 1.8), bbox_clip_border=False),
    step("MixUp", img_scale=(96, 64), ratio_range=(0.6, 1.6)),
    step("MixUp", img_scale=(128, 128), flip_ratio=0.2, bbox_clip_border=False),
    # Upstream's masks leave their objects in an oblong mosaic, and in a flipped or cut partner.
    step("CachedMosaic", img_scale=(80, 80)),
    step("CachedMixUp", img_scale=(65, 65), ratio_range=(1, 1), flip_ratio=1.0),
    step("CopyPaste", mask_occluded_thr=100),
    step("RandomAffine", border=(-8, -4)),
    step("RandomAffine", max_rotate_degree=90, max_shear_degree=20, bbox_clip_border=False),
]


@pytest.mark.parametrize("transform", MIXING, ids=str)
def test_mixing_and_warping(dataset, tmp_path, monkeypatch, transform):
    kind = transform["type"]
    has_masks = kind.startswith(("Cached", "Copy"))  # Upstream's others leave them where they were.
    loading = [step("LoadImageFromFile"), step("LoadAnnotations", with_mask=has_masks)]
    if kind in ("CopyPaste", "CachedMixUp"):
        loading.append(step("Pad", size=(130, 130)))
    inner = dataset | step("CocoDataset", pipeline=loading)
    wrapper = step("MultiImageMixDataset", dataset=inner, pipeline=[step("SeedByName"), transform])
    samples, _ = load_samples(wrapper, "mmdet", tmp_path)
    with DefaultScope.overwrite_default_scope("mmdet"):
        upstream, apply = DATASETS.build(inner), TRANSFORMS.build(transform)

    def draw_partner():
        partner = upstream.prepare_data(random.randint(COUNT))
        random.bits()  # The partner's own key.
        return partner

    for number in range(COUNT):
        theirs, random = upstream.prepare_data(number), KeelRandom(number)
        random.replace_numpys(monkeypatch)
        if kind.endswith("Mosaic"):
            # Keel draws whether to act before it loads any partner, and upstream afterwards.
            draws = [random.uniform()]
            theirs["mix_results"] = [draw_partner() for _ in range(3)]
            draws += [random.uniform(), random.uniform()]
            monkeypatch.setattr(np.random, "uniform", lambda a, b, d=draws: a + (b - a) * d.pop(0))
        elif kind.endswith("MixUp"):
            if kind == "CachedMixUp":  # It draws whether to act, which it always does.
                draws = [random.uniform()]
                monkeypatch.setattr(
                    np.random,
                    "uniform",
                    lambda *a, d=draws, r=random: d.pop() if d else r.uniform(*a),
                )
            partners = iter(draw_partner, None)
            theirs["mix_results"] = [next(each for each in partners if len(each["gt_bboxes"]))]
        elif kind == "CopyPaste":
            theirs["mix_results"] = [draw_partner()]
            monkeypatch.setattr(
                np.random, "choice", lambda n, size, r=random, **_: r.permutation(n)[:size]
            )
        if kind.startswith("Cached"):
            apply.results_cache = 2 * theirs.pop("mix_results")
            apply.get_indexes = lambda _cache: [0, 1, 2] if kind == "CachedMosaic" else 0
        theirs, ours = apply(theirs), samples[f"{number}.png"]
        assert ours["img"].shape == theirs["img"].shape
        # OpenCV rounds a place to 1/32 of a pixel, and not alike in its two kinds of warp.
        tolerance = 8 if kind == "RandomAffine" else 2
        differences = np.abs(ours["img"].astype(int) - theirs["img"])
        assert differences.max() <= tolerance
        assert differences.mean() < 0.5
        np.testing.assert_allclose(ours["gt_bboxes"], theirs["gt_bboxes"].tensor, atol=1e-3)
        for name in ("gt_bboxes_labels", "gt_ignore_flags"):
            assert list(ours[name]) == list(theirs[name])
        if has_masks:  # Upstream may scale a partner's masks to a pixel more than its image.
            assert_same_masks(ours, theirs, 3 if kind.startswith("Cached") else 0)
