"""MMOCR 0.6's DBNet and CRNN: pipelines, losses, predictions, weights and upstream's configs."""

import copy
import json
import re

import cv2
import lmdb
import numpy as np
import pytest
import torch
import torchvision
from mmcv import Config
from mmcv.parallel import collate
from mmcv.runner import save_checkpoint
from mmdet.core import BitmapMasks
from mmocr.datasets import build_dataset
from mmocr.datasets.pipelines import ImgAug
from mmocr.models import build_detector
from old_runs import configs_of, keel, samples_of, train_kill_and_resume, write_config
from pipelines import KeelRandom, step
from safetensors.torch import load_file

CONFIGS = configs_of("mmocr")
DBNET = CONFIGS / "textdet/dbnet/dbnet_r18_fpnc_1200e_icdar2015.py"
CRNN = CONFIGS / "textrecog/crnn/crnn_academic_dataset.py"
TOY_CRNN = CONFIGS / "textrecog/crnn/crnn_toy_dataset.py"
MAPS = ("gt_shrink", "gt_shrink_mask", "gt_thr", "gt_thr_mask")
COUNT = 8
ONE_THREAD = "runtime.threads=1"
torch.set_num_threads(1)


def write_lmdb(path, entries):
    with lmdb.open(str(path)) as database, database.begin(write=True) as writer:
        for key, value in entries.items():
            writer.put(key.encode(), value if isinstance(value, bytes) else str(value).encode())


def numbered(kind, values):
    return {f"{kind}-{i + 1:09}": value for i, value in enumerate(values)}


def annotation(quad, **more):
    box = [*quad.min(0).tolist(), *np.ptp(quad, axis=0).tolist()]
    plain = {"category_id": 1, "iscrowd": 0, "area": box[2] * box[3], "bbox": box}
    return plain | {"segmentation": [quad.ravel().tolist()]} | more


def write_pages(path, pages):
    """Writes each page's annotations in COCO's format, as JSON lines and as LMDB."""
    images = [{"id": i, "file_name": f"{i}.png", "height": 128, "width": 192} for i in range(COUNT)]
    flat = [item | {"image_id": i} for i, page in enumerate(pages) for item in page]
    categories = [{"id": 1, "name": "text"}, {"id": 2, "name": "logo"}]
    coco = {"images": images, "categories": categories}
    coco["annotations"] = [item | {"id": i} for i, item in enumerate(flat)]
    path.with_suffix(".json").write_text(json.dumps(coco))
    lines = [
        json.dumps(image | {"annotations": page[:6]})
        for image, page in zip(images, pages, strict=True)
    ]
    path.with_suffix(".txt").write_text("\n".join(lines))
    write_lmdb(
        path.with_suffix(".lmdb"),
        {"total_number": COUNT} | {str(i): line for i, line in enumerate(lines)},
    )


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """Six texts on each page, and three annotations that IcdarDataset leaves out."""
    folder = tmp_path_factory.mktemp("pages")
    random = np.random.default_rng(0)
    found = []
    for number in range(COUNT):
        image = random.integers(40, 90, (128, 192, 3), dtype=np.uint8)
        page = []
        for centre in [(x, y) for x in (25, 96, 160) for y in (32, 96)]:
            size = random.uniform(25, 54), random.uniform(10, 24)
            quad = cv2.boxPoints((centre, size, random.uniform(-20, 20))).astype(float).round(2)
            cv2.fillPoly(image, [quad.round().astype(np.int32)], (150, 120, 180))
            page.append(annotation(quad, iscrowd=int(random.random() < 0.2)))
        spare = np.array([[50.0, 56], [90, 56], [90, 70], [50, 70]])
        page += [
            annotation(spare, **flaw) for flaw in ({"ignore": 1}, {"area": 0}, {"category_id": 2})
        ]
        cv2.imwrite(str(folder / f"{number}.png"), image)
        found.append(page)
    write_pages(folder / "pages", found)
    return folder


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    """The same words in each of the forms that OCRDataset reads."""
    folder = tmp_path_factory.mktemp("words")
    random = np.random.default_rng(0)
    labels = ["".join(random.choice(list("AAbz1"), random.integers(1, 5))) for _ in range(COUNT)]
    files = [f"{i}.png" for i in range(COUNT)]
    for file, label, width in zip(files, labels, (9, 30, 41, 55, 70, 76, 90, 140), strict=True):
        image = random.integers(0, 90, (24, width, 3), dtype=np.uint8)
        cv2.putText(image, label, (2, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 200, 230), 2)
        cv2.imwrite(str(folder / file), image)
    pairs = list(zip(files, labels, strict=True))
    lines = [json.dumps({"text": label, "filename": file}) for file, label in pairs]
    (folder / "words.txt").write_text("".join(f"{file} {label}\n" for file, label in pairs))
    (folder / "columns.txt").write_text("".join(f"7,{file},{label},9\n" for file, label in pairs))
    (folder / "words.jsonl").write_text("\n".join(lines))
    count = {"num-samples": COUNT}
    write_lmdb(folder / "words.lmdb", count | numbered("label", lines))
    early = {str(i): f"{file} {label}" for i, (file, label) in enumerate(pairs)}
    write_lmdb(folder / "early.lmdb", {"total_number": COUNT} | early)
    images = numbered("image", [(folder / file).read_bytes() for file in files])
    write_lmdb(folder / "images.lmdb", count | numbered("label", labels) | images)
    return folder


def page_dataset(pages, file, pipeline):
    places = {"ann_file": str(pages / file), "img_prefix": str(pages), "pipeline": pipeline}
    if file.endswith(".json"):
        return step("IcdarDataset", **places)
    parser = step("LineJsonParser", keys=["file_name", "height", "width", "annotations"])
    loader = step("LmdbLoader" if file.endswith(".lmdb") else "HardDiskLoader", parser=parser)
    return step("TextDetDataset", loader=loader, **places)


def word_dataset(words, file, pipeline, repeat=1):
    parser = step("LineJsonParser", keys=["text", "filename"])
    if file == "columns.txt":
        parser = step("LineStrParser", keys=["text", "filename"], keys_idx=[2, 1], separator=",")
    elif file.endswith(".txt"):
        parser = step("LineStrParser")
    kind = "lmdb" if file.endswith(".lmdb") else "txt"
    loader = step("AnnFileLoader", parser=parser, file_format=kind, repeat=repeat)
    places = {"ann_file": str(words / file), "img_prefix": str(words)}
    if file == "images.lmdb":
        places["img_prefix"] = places["ann_file"]
        pipeline = [pipeline[0] | {"type": "LoadImageFromLMDB"}, *pipeline[1:]]
    return step("OCRDataset", loader=loader, pipeline=pipeline, **places)


def settings_of(path):
    """Upstream's settings without their data, and its two pipelines."""
    config = Config.fromfile(path)._cfg_dict.to_dict()
    data = config["data"]
    config["model"]["backbone"].pop("init_cfg", None)
    settings = {key: config[key] for key in ("model", "optimizer", "evaluation")}
    settings |= {"total_epochs": 1, "log_config": {"interval": 1}, "runtime": {"threads": 1}}
    return settings, data["train"]["pipeline"], data["test"]["pipeline"]


def their_dataset(dataset):
    return build_dataset(Config({"dataset": copy.deepcopy(dataset)}).dataset)


def their_model(settings):
    torch.manual_seed(0)
    return build_detector(Config(copy.deepcopy(settings)).model)


def their_results(model, dataset):
    results = []
    for index in range(len(dataset)):
        batch = collate([dataset[index]])
        image, metas = batch["img"], batch["img_metas"]
        image, metas = (image[0], metas[0]) if isinstance(image, list) else (image.data[0], metas)
        with torch.no_grad():
            results += model.eval().simple_test(image, metas.data[0], rescale=True)
    return results


def metrics_in(folder, phase):
    lines = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    return [line for line in lines if line["phase"] == phase]


def first_step(settings, dataset, model, folder):
    """Keel's first batch, which has all samples in order, and its losses from the model's file."""
    save_checkpoint(model, str(folder / "old.pth"))
    seeded = dataset | {"pipeline": [step("SeedByName"), *dataset["pipeline"]]}
    if "images.lmdb" in dataset["ann_file"]:
        seeded = dataset
    data = {"train": seeded, "samples_per_gpu": 100, "train_dataloader": {"shuffle": False}}
    dump = step("Dump", folder=str(folder / "dump"), gradient_steps=0)
    more = {"data": data, "custom_hooks": [dump], "load_from": str(folder / "old.pth")}
    done = keel(
        "--config",
        write_config(folder, settings | more),
        "--work-dir",
        folder / "run",
        overrides=["runtime.precision=fp32"],
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return load_file(folder / "dump/batch_1_0.safetensors"), metrics_in(folder / "run", "train")[0]


def keels_scores(config, weights, folder, *overrides):
    arguments = ["--config", config, "--checkpoint", weights, "--work-dir", folder / "test"]
    done = keel("test", *arguments, overrides=["runtime.precision=fp32", *overrides])
    assert done.returncode == 0, done.stdout + done.stderr
    return metrics_in(folder / "test", "test")[-1]


def with_keels_draws(dataset, number, monkeypatch):
    """The sample, where torchvision, imgaug and NumPy draw what Keel draws."""
    random = KeelRandom(number)
    factors, order = [None] * 4, [(0, 2)[i] for i in random.permutation(2)]
    for change in order:
        spread = 0.5 if change else 32 / 255
        factors[change] = random.uniform(1 - spread, 1 + spread)
    flip, angle = float(random.uniform() < 0.5), random.uniform(-10, 10)
    random.uniform()  # Affine's scale, which is always 1.
    args = [
        ["Fliplr", flip],
        {"cls": "Affine", "rotate": angle},
        ["Resize", random.uniform(0.5, 3)],
    ]

    def choice(items, size):
        drawn = random.choice(range(items) if isinstance(items, int) else items, size=size)
        return drawn if size > 1 else drawn[0]

    steps = dataset.pipeline.transforms
    steps[4] = ImgAug(args, steps[4].clip_invalid_polys)
    jitter = staticmethod(lambda *_: (order, *factors))
    with monkeypatch.context() as patch:
        patch.setattr(torchvision.transforms.ColorJitter, "get_params", jitter)
        patch.setattr(np.random, "choice", choice)
        return dataset[number]


DBNET_CASES = {
    "pages.json": ({}, {}, {}),
    "pages.txt": ({"clip_invalid_ploys": False}, {}, {"bbce_loss": False, "alpha": 2}),
    "pages.lmdb": (
        {},
        {"shrink_ratio": 0.6, "thr_max": 0.9, "min_short_size": 20},
        {"negative_ratio": 1.5, "eps": 0.1},
    ),
}


@pytest.mark.parametrize("file", DBNET_CASES)
def test_dbnet_has_the_same_pixels_targets_and_losses(file, pages, tmp_path, monkeypatch):
    settings, pipeline, _ = settings_of(DBNET)
    parts = pipeline[4], pipeline[6], settings["model"]["bbox_head"]["loss"]
    for part, change in zip(parts, DBNET_CASES[file], strict=True):
        part.update(change)
    pipeline[5]["target_size"] = (128, 96)
    dataset, model = page_dataset(pages, file, pipeline), their_model(settings)
    batch, losses = first_step(settings, dataset, model, tmp_path)

    mean, std = (torch.tensor(pipeline[3][key]).view(3, 1, 1) for key in ("mean", "std"))
    images = (batch["img"].flip(3).permute(0, 3, 1, 2) - mean) / std
    upstream = their_dataset(dataset)
    samples = [with_keels_draws(upstream, number, monkeypatch) for number in range(COUNT)]
    # Upstream moves real numbers, and Keel bytes.
    levels = (images - torch.stack([sample["img"].data for sample in samples])).abs() * std
    print("levels", levels.mean(), levels.max())
    assert levels.mean() < 0.4
    assert levels.max() < 3
    for name in MAPS:
        theirs = np.concatenate([sample[name].data.masks for sample in samples])
        theirs = theirs > 0 if name == "gt_shrink" else theirs
        agreement = (np.abs(batch[name].float().numpy() - theirs) < 1e-3).mean((1, 2))
        print(name, agreement.mean(), agreement.min())
        assert agreement.mean() > 0.995, name

    maps = {
        name: [BitmapMasks(one[None].float().numpy(), 96, 128) for one in batch[name]]
        for name in MAPS
    }
    for name, value in model.train().forward_train(images, [], **maps).items():
        assert losses[name] == pytest.approx(value.item(), rel=1e-4), name


def test_dbnet_finds_and_scores_the_same_texts(pages, tmp_path):
    settings, pipeline, test_pipeline = settings_of(DBNET)
    test_pipeline[1]["img_scale"] = (180, 120)
    settings["model"]["neck"] |= {"lateral_channels": 16, "out_channels": 8}
    settings["model"]["bbox_head"]["in_channels"] = 32
    model = their_model(settings)
    pipeline[-1]["meta_keys"] = ()
    plain = their_dataset(
        page_dataset(pages, "pages.json", [*pipeline[:2], pipeline[3], *pipeline[6:]])
    )
    optimizer = torch.optim.Adam(model.parameters(), 0.05)
    for i in range(64):
        batch = {key: value.data[0] for key, value in collate([plain[i % COUNT]]).items()}
        optimizer.zero_grad()
        sum(model.train().forward_train(**batch).values()).backward()
        optimizer.step()
    save_checkpoint(model, str(tmp_path / "old.pth"))

    dataset = page_dataset(pages, "pages.json", test_pipeline) | {"test_mode": True}
    upstream = their_dataset(dataset)
    results = their_results(model, upstream)
    config = write_config(tmp_path, settings | {"data": {"test": dataset}})
    ours, theirs = keels_scores(config, tmp_path / "old.pth", tmp_path), upstream.evaluate(results)
    print(ours, theirs)
    assert theirs["hmean-iou:hmean"] > 0.5
    for name in ("hmean", "precision", "recall"):
        assert ours[f"icdar/{name}"] == pytest.approx(theirs[f"hmean-iou:{name}"], abs=0.03)

    # With upstream's outlines as the truth, a strict overlap compares the outlines themselves.
    found = [
        [annotation(np.reshape(one[:-1], (4, 2))) for one in result["boundary_result"]]
        for result in results
    ]
    write_pages(tmp_path / "found", found)
    strict = "test_evaluator=[{type: HmeanIOUMetric, match_iou_thr: 0.85}]"
    place = f"data.test.ann_file={tmp_path}/found.json"
    scores = keels_scores(config, tmp_path / "old.pth", tmp_path, strict, place)
    print(scores)
    assert scores["icdar/hmean"] > 0.95


@pytest.mark.parametrize(
    "resize",
    [
        {"min_width": 100, "max_width": 100, "keep_aspect_ratio": False},
        {"min_width": 32, "max_width": None},
        {"min_width": 40, "max_width": 100, "img_pad_value": 9},
        {"min_width": 30, "max_width": 90, "width_downsample_ratio": 0.25, "padding_mode": "edge"},
    ],
)
def test_resize_ocr_gives_the_same_pixels(resize, words, tmp_path):
    settings, pipeline, _ = settings_of(CRNN)
    scale = [step("ToTensorOCR"), step("NormalizeOCR", mean=[0.2, 0.5, 0.6], std=[0.5, 0.3, 0.4])]
    pipeline = [step("LoadImageFromFile"), step("ResizeOCR", height=32, **resize), *scale]
    dataset = word_dataset(words, "words.txt", pipeline)
    config = write_config(tmp_path, settings | {"data": {"train": dataset}})
    ours, preprocessor = samples_of(config, tmp_path)
    assert not preprocessor["bgr_to_rgb"]
    upstream = their_dataset(dataset)
    for number in range(COUNT):
        image = (ours[f"{number}.png"]["img"] - np.array(preprocessor["mean"])) / preprocessor[
            "std"
        ]
        levels = (image - upstream[number]["img"].permute(1, 2, 0).numpy()) * preprocessor["std"]
        assert np.abs(levels).max() < 1.01


@pytest.mark.parametrize(
    ("file", "repeat", "convertor", "loss"),
    [
        ("words.txt", 1, {}, {}),
        ("columns.txt", 2, {"dict_type": "DICT90", "lower": False}, {}),
        ("words.jsonl", 1.5, {"dict_list": list("ba1"), "with_unknown": True}, {}),
        ("words.lmdb", 1, {"dict_type": "DICT37"}, {"flatten": False, "reduction": "sum"}),
        ("early.lmdb", 0.5, {"dict_type": "DICT91", "with_unknown": True}, {}),
        ("images.lmdb", 1, {}, {}),
    ],
)
def test_crnn_has_the_same_pixels_and_loss(file, repeat, convertor, loss, words, tmp_path):
    settings, pipeline, _ = settings_of(CRNN)
    settings["model"]["label_convertor"] |= convertor
    settings["model"]["loss"] |= loss
    pipeline[1] |= {"min_width": 32, "max_width": 48, "keep_aspect_ratio": bool(loss)}
    dataset, model = word_dataset(words, file, pipeline, repeat), lively_crnn(settings)
    batch, losses = first_step(settings, dataset, model, tmp_path)

    upstream = their_dataset(dataset)
    theirs = collate([upstream[i] for i in range(len(upstream))], 100)
    images = (batch["img"].permute(0, 3, 1, 2) - 127.0) / 127
    torch.testing.assert_close(images, theirs["img"].data[0], rtol=0, atol=1.01 / 127)
    wanted = model.train().forward_train(images, theirs["img_metas"].data[0])["loss_ctc"]
    assert losses["loss_ctc"] == pytest.approx(wanted.item(), rel=1e-4)


def lively_crnn(settings):
    """Its weights are large enough that it reads many characters, and blanks between them."""
    model = their_model(settings)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if weight.dim() > 1:
                weight *= 3 if name.startswith("decoder") else 2.5
        logits = model.decoder(model.backbone(torch.rand(4, 1, 32, 64) * 2 - 1), None, None, None)
        model.decoder.decoder[1].embedding.bias -= logits.mean((0, 1))
    return model


@pytest.mark.parametrize("with_unknown", [False, True])
def test_crnn_reads_the_same_whoever_wrote_the_weights(with_unknown, words, tmp_path):
    settings, _, pipeline = settings_of(CRNN)
    settings["model"]["label_convertor"] |= {
        "dict_list": list("aA1$"),
        "with_unknown": with_unknown,
    }
    model = lively_crnn(settings)
    # These need no resizing, whose rounding could tip a close choice of character.
    for i in range(COUNT):
        image = cv2.resize(cv2.imread(str(words / f"{i}.png"), 0), (48 + 16 * (i % 3), 32))
        cv2.imwrite(str(tmp_path / f"{i}.png"), image)
    dataset = word_dataset(words, "words.jsonl", pipeline) | {"img_prefix": str(tmp_path)}
    upstream = their_dataset(dataset)
    results = their_results(model, upstream)
    texts = [result["text"] for result in results]
    print(texts)
    assert len(set(texts)) > COUNT / 2
    assert ("<UKN>" in "".join(texts)) == with_unknown
    (tmp_path / "read.jsonl").write_text(
        "\n".join(json.dumps({"filename": f"{i}.png", "text": t}) for i, t in enumerate(texts))
    )
    read = dataset | {"ann_file": str(tmp_path / "read.jsonl")}
    both = step("UniformConcatDataset", datasets=[read, dataset])
    old_config = write_config(tmp_path, settings | {"data": {"test": both}})

    save_checkpoint(model, str(tmp_path / "old.pth"))
    scores = keels_scores(old_config, tmp_path / "old.pth", tmp_path)
    assert scores["0/recog/word_acc"] == 1
    for name, value in their_dataset(both).evaluate(results * 2).items():
        assert scores[name.replace("_", "/recog/", 1)] == pytest.approx(value, abs=1.1e-4), name

    weights = model.state_dict()
    torch.save({"meta": {"CLASSES": 0}, "state_dict": dict(weights)}, tmp_path / "published.pth")
    torch.save(weights, tmp_path / "bare.pth")
    rows = [1, 2, 3, 4, 0, 5][: 5 + with_unknown]
    moved = {
        name: value[rows] if ".1.embedding" in name else value for name, value in weights.items()
    }
    torch.save({"meta": {"mmengine_version": "0.10"}, "state_dict": moved}, tmp_path / "new.pth")
    done = keel(
        "export", "--checkpoint", tmp_path / "old.pth", "--out", tmp_path / "old.safetensors"
    )
    assert done.returncode == 0, done.stderr

    todays = "model.decoder.dictionary.padding_first=false"
    new_config = tmp_path / "new.yaml"
    new_config.write_text(keel("config", "--config", old_config).stdout)
    runs = [
        (new_config, file, todays)
        for file in ("old.pth", "published.pth", "bare.pth", "old.safetensors", "new.pth")
    ]
    for config, file, *overrides in [*runs, (old_config, "new.pth")]:
        scores = keels_scores(config, tmp_path / file, tmp_path, *overrides)
        assert scores["0/recog/word_acc"] == 1, (config, file)


def test_dbnet_trains_from_upstreams_config(pages, tmp_path):
    overrides = [
        ONE_THREAD,
        "runner.max_epochs=2",
        "data.samples_per_gpu=4",
        "data.workers_per_gpu=1",
    ]
    overrides += [
        "evaluation.interval=1",
        "checkpoint_config.interval=1",
        "evaluation.save_best=0_hmean-iou:hmean",
    ]
    overrides += [
        "data.train.pipeline.5.target_size=[64,64]",
        "data.val.pipeline.1.img_scale=[96,64]",
    ]
    torch.save(torchvision.models.resnet18().state_dict(), tmp_path / "resnet18.pth")
    overrides += ["model.backbone.init_cfg.checkpoint=resnet18.pth"]
    for phase in ("train", "val"):
        overrides += [f"data.{phase}.datasets.0.ann_file={pages}/pages.json"]
        overrides += [f"data.{phase}.datasets.0.img_prefix={pages}"]
    assert "0/icdar/hmean" in train_kill_and_resume(DBNET, overrides, tmp_path, kill_at=3)


@pytest.mark.parametrize("config", [CRNN, TOY_CRNN], ids=lambda path: path.stem)
def test_crnn_trains_from_upstreams_config(config, words, tmp_path):
    overrides = [
        ONE_THREAD,
        "runner.max_epochs=2",
        "data.samples_per_gpu=4",
        "data.workers_per_gpu=1",
    ]
    files = {"train": ["words.lmdb"], "val": ["words.txt"] * 6}
    if config == TOY_CRNN:
        files = {"train": ["words.txt", "early.lmdb"], "val": ["words.lmdb"]}
        overrides += [f"data.train.datasets.{i}.loader.repeat=0.5" for i in range(2)]
    for phase, names in files.items():
        for i, name in enumerate(names):
            overrides += [f"data.{phase}.datasets.{i}.ann_file={words / name}"]
            overrides += [f"data.{phase}.datasets.{i}.img_prefix={words}"]
            overrides += [f"data.{phase}.datasets.{i}.indices=2"] if phase == "val" else []
    scores = train_kill_and_resume(config, overrides, tmp_path, kill_at=3)
    assert f"{'mean' if config == CRNN else 0}/recog/1-N.E.D" in scores


def test_every_config_needs_only_its_data_or_names_what_keel_lacks(tmp_path):
    paths = sorted(set(CONFIGS.glob("*/*/*.py")) - set(CONFIGS.glob("_base_/*/*.py")))
    assert len(paths) == 43
    accepted = []
    for path in paths:
        done = keel("--config", path, "--work-dir", tmp_path / path.stem, cwd=tmp_path)
        assert done.returncode == 2, done.stderr
        if not re.search(r"Keel lacks \d+ of the components", done.stderr):
            assert re.search(r"(tests/)?data/\S+: ", done.stderr), done.stderr
            accepted.append(path.stem)
    assert accepted == [
        "dbnet_r18_fpnc_100k_iters_synthtext",
        "dbnet_r18_fpnc_1200e_icdar2015",
        "crnn_academic_dataset",
        "crnn_toy_dataset",
    ]
