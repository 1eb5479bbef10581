"""The pipelines and configs of MMDetection 2.x, MMSegmentation 0.x and MMClassification."""

import copy
import json
import random as python_random

import mmcls.datasets
import mmdet.datasets
import mmseg.datasets
import numpy as np
import pytest
from old_runs import configs_of, samples_of, train_kill_and_resume, write_config
from PIL import Image
from pipelines import KeelRandom, step

COUNT = 12
NORMALIZE = step("Normalize", mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Generated pictures of many shapes, each with boxes, a mask and a class."""
    folder = tmp_path_factory.mktemp("pictures")
    (folder / "images").mkdir()
    (folder / "masks").mkdir()
    random = np.random.default_rng(0)
    images, annotations = [], []
    for number in range(COUNT):
        size = random.integers(70, 130, 2).tolist()
        pixels = random.integers(0, 256, (9, 9, 3), np.uint8)
        Image.fromarray(pixels).resize(size).save(folder / f"images/{number}.png")
        labels = Image.fromarray(random.integers(0, 6, (4, 4), np.uint8))
        labels.resize(size, Image.Resampling.NEAREST).save(folder / f"masks/{number}.png")
        images.append(
            {"id": number, "file_name": f"{number}.png", "width": size[0], "height": size[1]}
        )
        for label in range(1 + number % 3):
            corner = random.uniform(0, 0.5, 2) * size
            sides = random.uniform(0.5, 1, 2) * (size - corner)
            box = {"bbox": [*corner, *sides], "area": sides.prod(), "iscrowd": 0}
            annotations.append(
                {"id": len(annotations) + 1, "image_id": number, "category_id": label} | box
            )
    categories = [{"id": number, "name": name} for number, name in enumerate("abc")]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "boxes.json").write_text(json.dumps(content))
    (folder / "list.txt").write_text("".join(f"{n}.png {n % 6}\n" for n in range(COUNT)))
    return folder


def datasets_in(data):
    images = str(data / "images")
    return {
        mmdet: step(
            "CocoDataset",
            ann_file=str(data / "boxes.json"),
            img_prefix=images,
            classes=tuple("abc"),
        ),
        mmseg: step(
            "CustomDataset",
            img_dir=images,
            ann_dir=str(data / "masks"),
            img_suffix=".png",
            classes=tuple("abcdef"),
        ),
        mmcls: step("CustomDataset", data_prefix=images, ann_file=str(data / "list.txt")),
    }


MODELS = {
    mmdet: step("RetinaNet"),
    mmseg: step("EncoderDecoder", decode_head={}),
    mmcls: step("ImageClassifier"),
}
FLIP = step("RandomFlip", flip_ratio=0.5)

# Each with the most that any pixel may differ by, of 255.
CASES = [
    (
        mmdet,
        [step("Resize", img_scale=(133, 80)), FLIP, NORMALIZE, step("Pad", size_divisor=32)],
        1,
    ),
    (
        mmdet,
        [step("Resize", img_scale=(50, 70), keep_ratio=False), NORMALIZE | {"to_rgb": False}],
        1,
    ),
    (mmdet, [step("Resize", img_scale=[(60, 133), (80, 150)], keep_ratio=False), NORMALIZE], 1),
    (
        mmdet,
        [step("Resize", img_scale=[(133, 48), (133, 64)], multiscale_mode="value"), NORMALIZE],
        1,
    ),
    (mmdet, [step("Resize", img_scale=(100, 60), ratio_range=(0.5, 2.0)), NORMALIZE], 1),
    (mmdet, [step("RandomCrop", crop_size=(40, 60), allow_negative_crop=True), NORMALIZE], 0),
    (
        mmdet,
        [
            step(
                "RandomCrop", crop_size=(0.5, 0.8), crop_type="relative", allow_negative_crop=True
            ),
            NORMALIZE,
        ],
        0,
    ),
    (mmdet, [step("Pad", size=(140, 160)), NORMALIZE], 0),
    (mmdet, [NORMALIZE, step("Pad", size=(140, 160))], 0.5),
    (mmdet, [NORMALIZE, step("Pad", size_divisor=32, pad_val={"img": (1, 1, 1)})], 0.5),
    (mmdet, [step("Expand", mean=NORMALIZE["mean"]), step("MinIoURandomCrop"), NORMALIZE], 0),
    (
        mmseg,
        [
            step("Resize", img_scale=(200, 64), ratio_range=(0.5, 2.0)),
            step("RandomCrop", crop_size=(64, 80), cat_max_ratio=0.75),
            step("RandomFlip", prob=0.5),
            NORMALIZE,
            step("Pad", size=(64, 80), pad_val=0, seg_pad_val=255),
        ],
        1,
    ),
    (mmseg, [step("Pad", size=(140, 160), pad_val=7, seg_pad_val=255), NORMALIZE], 0),
    (mmseg, [step("PhotoMetricDistortion"), NORMALIZE], 3),
    (mmcls, [step("Resize", size=(60, -1)), step("CenterCrop", crop_size=(40, 56)), NORMALIZE], 1),
    (mmcls, [step("Resize", size=(90, -1), adaptive_side="long", backend="pillow"), NORMALIZE], 2),
    (mmcls, [step("Resize", size=(40, 60)), step("RandomFlip"), NORMALIZE], 1),
    (mmcls, [step("RandomCrop", size=(40, 60), padding=4), NORMALIZE], 0),
    (
        mmcls,
        [step("RandomResizedCrop", size=(32, 48), scale=(0.3, 1.0), ratio=(0.5, 2.0)), NORMALIZE],
        1,
    ),
]


def network_input(sample, preprocessor):
    """What today's data preprocessor makes of one sample: its image, and any mask."""
    image, mask = sample["img"].astype(float), sample.get("gt_seg_map")
    if preprocessor.get("bgr_to_rgb", preprocessor.get("to_rgb")):
        image = image[..., ::-1]
    image = (image - preprocessor["mean"]) / preprocessor["std"]
    shape = np.array(image.shape[:2])
    margins = np.maximum(preprocessor.get("size", shape) - shape, 0)
    margins += -shape % preprocessor.get("pad_size_divisor", 1)
    margins = [(0, margin) for margin in margins]
    mask = None if mask is None else np.pad(mask, margins, constant_values=255)
    return np.pad(image, [*margins, (0, 0)]), mask


@pytest.mark.parametrize(
    ("toolbox", "steps", "tolerance"), CASES, ids=lambda case: getattr(case, "__name__", str(case))
)
def test_pixels(data, tmp_path, monkeypatch, toolbox, steps, tolerance):
    loading = [step("LoadImageFromFile"), *([] if toolbox is mmcls else [step("LoadAnnotations")])]
    dataset = datasets_in(data)[toolbox] | {"pipeline": [*loading, *steps]}
    config = write_config(tmp_path, {"model": MODELS[toolbox], "data": {"train": dataset}})
    samples, preprocessor = samples_of(config, tmp_path)
    upstream = toolbox.datasets.build_dataset(copy.deepcopy(dataset))
    infos = getattr(upstream, "img_infos", None) or upstream.data_infos
    assert len(samples) == len(infos) == COUNT

    for index, info in enumerate(infos):
        name = info.get("img_info", info)["filename"]
        random = KeelRandom(int(name.partition(".")[0]))
        random.replace_numpys(monkeypatch)
        monkeypatch.setattr(python_random, "uniform", random.uniform)
        monkeypatch.setattr(python_random, "randint", lambda a, b, r=random: r.randint(a, b + 1))
        theirs, (image, mask) = upstream[index], network_input(samples[name], preprocessor)
        assert image.shape == theirs["img"].shape
        assert np.abs(image - theirs["img"]).max() * min(NORMALIZE["std"]) <= tolerance + 1e-3
        if toolbox is mmdet:
            np.testing.assert_allclose(samples[name]["gt_bboxes"], theirs["gt_bboxes"], atol=1e-4)
        if toolbox is mmseg:
            assert np.array_equal(mask, theirs["gt_semantic_seg"])


def test_saturation_is_not_clipped(data, tmp_path, monkeypatch):
    """MMDetection 2.x draws in another order, so only one change is left to chance."""
    distort = step(
        "PhotoMetricDistortion",
        brightness_delta=0,
        contrast_range=(1, 1),
        saturation_range=(1.5, 1.5),
        hue_delta=0,
    )
    steps = [step("LoadImageFromFile"), step("LoadAnnotations"), distort]
    dataset = datasets_in(data)[mmdet] | {"pipeline": steps}
    config = write_config(tmp_path, {"model": MODELS[mmdet], "data": {"train": dataset}})
    samples, _ = samples_of(config, tmp_path)
    upstream, matches = mmdet.datasets.build_dataset(dataset), 0
    monkeypatch.setattr(np.random, "randint", lambda _count: 1)
    for index, info in enumerate(upstream.data_infos):
        ours, theirs = (
            np.sort(each["img"]) for each in (samples[info["filename"]], upstream[index])
        )
        matches += ours.min() < 0 and np.abs(ours - theirs).max() < 0.01
    assert matches >= 3


def for_each_split(**settings):
    splits = ("train", "val", "test")
    return [f"data.{split}.{key}={value}" for split in splits for key, value in settings.items()]


def detector(data, head):
    paths = for_each_split(
        ann_file=data / "boxes.json", img_prefix=data / "images", classes="[a,b,c]"
    )
    sizes = ["data.train.pipeline.2.img_scale=(96,64)", "data.val.pipeline.1.img_scale=(96,64)"]
    sizes += ["model.backbone.base_channels=2", "model.neck.in_channels=[8,16,32,64]"]
    return [
        *paths,
        *sizes,
        f"model.{head}.num_classes=3",
        "model.backbone.init_cfg=None",
        "runner.max_epochs=2",
    ]


def segmentor(data, side):
    paths = for_each_split(data_root=data, img_dir="images", ann_dir="masks", img_suffix=".png")
    sizes = [
        f"data.train.pipeline.{key}=({side},{side})"
        for key in ("2.img_scale", "3.crop_size", "7.size")
    ]
    sizes += [f"data.val.pipeline.1.img_scale=(999,{side})", "data.samples_per_gpu=2"]
    sizes += ["model.decode_head.channels=8", "model.auxiliary_head.channels=8"]
    lengths = ["runner.max_iters=12", "checkpoint_config.interval=6", "evaluation.interval=6"]
    return [*paths, *sizes, *lengths, "model.pretrained=None"]


def pspnet(data):
    widths = ["model.decode_head.in_channels=64", "model.auxiliary_head.in_channels=32"]
    return [
        *segmentor(data, 64),
        *widths,
        "model.backbone.base_channels=2",
        "model.backbone.stem_channels=4",
    ]


def beit(data):
    sizes = ["backbone.img_size=(64,64)", "backbone.embed_dims=24", "neck.embed_dim=24"]
    sizes += ["decode_head.in_channels=[24,24,24,24]", "auxiliary_head.in_channels=24"]
    sizes += ["test_cfg.crop_size=(64,64)", "test_cfg.stride=(48,48)"]
    return [*segmentor(data, 64), *(f"model.{size}" for size in sizes)]


def classifier(data):
    paths = for_each_split(data_prefix=data / "images", ann_file=data / "list.txt")
    sizes = ["data.train.pipeline.1.size=32", "data.samples_per_gpu=2", "runner.max_epochs=2"]
    sizes += ["model.backbone.base_channels=2", "model.backbone.stem_channels=2"]
    return [*paths, *sizes, "model.head.in_channels=16"]


RUNS = [
    (
        "mmdet",
        "retinanet/retinanet_r50_fpn_1x_coco.py",
        lambda data: detector(data, "bbox_head"),
        "coco/bbox_mAP",
    ),
    (
        "mmdet",
        "faster_rcnn/faster_rcnn_r50_fpn_1x_coco.py",
        lambda data: detector(data, "roi_head.bbox_head"),
        "coco/bbox_mAP",
    ),
    (
        "mmdet",
        "fcos/fcos_r50_caffe_fpn_gn-head_1x_coco.py",
        lambda data: detector(data, "bbox_head"),
        "coco/bbox_mAP",
    ),
    (
        "mmdet",
        "atss/atss_r50_fpn_1x_coco.py",
        lambda data: detector(data, "bbox_head"),
        "coco/bbox_mAP",
    ),
    ("mmseg", "pspnet/pspnet_r50-d8_512x512_80k_ade20k.py", pspnet, "mIoU"),
    ("mmseg", "beit/upernet_beit-base_8x2_640x640_160k_ade20k.py", beit, "mIoU"),
    ("mmcls", "resnet/resnet18_8xb32_in1k.py", classifier, "accuracy/top5"),
]


@pytest.mark.parametrize(
    ("package", "name", "overrides", "score"), RUNS, ids=[run[1] for run in RUNS]
)
def test_upstreams_config_trains_and_resumes(data, tmp_path, package, name, overrides, score):
    settings = [*overrides(data), "runtime.threads=1"]
    assert score in train_kill_and_resume(configs_of(package) / name, settings, tmp_path, kill_at=8)
