"""Unusual image files, pixel by pixel against Pillow."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from pipelines import load_samples

ODD_IMAGES = Path(__file__).parents[3] / "shared/data/odd-images"


def decode(root, folder):
    """`root` has a folder for each class, so this also shows which extensions are picked up."""
    pipeline = [{"type": "LoadImageFromFile"}]
    dataset = {"type": "CustomDataset", "data_root": str(root), "pipeline": pipeline}
    return load_samples(dataset, "mmpretrain", folder)


def differences(root, folder):
    """The files that Keel and Pillow see differently, each with how."""
    samples, report = decode(root, folder)
    found = {}
    for path in sorted(set(root.glob("*/*")) - set(root.glob("*/*.txt"))):
        assert path.name in samples, report
        image = Image.open(path)
        # Pillow drops the low byte of 16-bit colour, where Keel rounds.
        rounds = ";16" in str(image.tile) or "rounded" in path.name
        image = ImageOps.exif_transpose(image)
        if image.mode.startswith("I"):  # Pillow's own conversion would clip these at 255.
            image = Image.fromarray((np.array(image) / 257).round().astype(np.uint8))
        ours, theirs = samples[path.name]["img"], np.array(image.convert("RGB"))[..., ::-1]
        if ours.shape != theirs.shape:
            found[path.name] = ours.shape
        elif (distance := np.abs(ours.astype(int) - theirs).max()) > rounds:
            found[path.name] = distance
    return found


@pytest.mark.skipif(not ODD_IMAGES.exists(), reason="needs ../shared/data/odd-images")
@pytest.mark.filterwarnings("ignore:Palette images with Transparency")
def test_odd_images(tmp_path):
    # This one is drawn in alpha alone, so Keel puts it on white.
    assert list(differences(ODD_IMAGES, tmp_path)) == ["tm3n3p02.png"]


@pytest.fixture
def kinds(tmp_path):
    """Generated files of the kinds that the formats allow."""
    folder = tmp_path / "data/all"
    folder.mkdir(parents=True)
    random = np.random.default_rng(0)
    image = Image.fromarray(random.integers(0, 256, (37, 53, 4), np.uint8))
    colour = image.convert("RGB")
    turned = Image.Exif()
    turned[274] = 6
    frames = {"save_all": True, "append_images": [ImageOps.invert(colour)]}

    for extension, modes in {
        "bmp": "1 L P RGB RGBA",
        "gif": "L P",
        "tiff": "1 L LA P RGB RGBA CMYK",
        "webp": "RGB RGBA",
        "pnm": "1 L RGB",
    }.items():
        for mode in modes.split():
            (image if "A" in mode else colour).convert(mode).save(folder / f"{mode}.{extension}")
    for name, options in {
        "lzw.tif": {"compression": "tiff_lzw"},
        "deflate.tif": {"compression": "tiff_adobe_deflate"},
        "jpeg.tif": {"compression": "jpeg"},
        "big.tif": {"big_tiff": True},
        "turned.tif": {"exif": turned},
        "pages.tif": frames,
        "lossless.webp": {"lossless": True},
        "turned.webp": {"exif": turned},
        "moving.webp": frames,
        "moving.gif": frames,
        "turned.png": {"exif": turned},
        "progressive.JPG": {"progressive": True},
        "really_a_bmp.jpg": {"format": "bmp"},
        "größe 日本.png": {},
    }.items():
        colour.copy().save(folder / name, **options)
    for white, dtype in ((15, "u1"), (1023, ">u2")):
        levels = random.integers(0, white + 1, (37, 53))
        header = f"\n# Made 5 by 5\n53 37\n{white}\n"
        text = " ".join(map(str, levels.flat))
        (folder / f"{white}.pgm").write_bytes(
            f"P5{header}".encode() + levels.astype(dtype).tobytes()
        )
        (folder / f"rounded_{white}.pgm").write_text(f"P2{header}{text}\n")
    return folder


def test_kinds_of_each_format(kinds, tmp_path):
    assert differences(kinds.parent, tmp_path) == {}


def test_a_file_cut_short_is_named_or_has_all_its_pixels(kinds, tmp_path):
    originals = {}
    for path in list(kinds.iterdir()):
        whole = path.read_bytes()
        for size in (9, 31, *(len(whole) * tenths // 10 for tenths in range(1, 10))):
            (kinds / f"{size}_{path.name}").write_bytes(whole[:size])
            originals[f"{size}_{path.name}"] = path.name
    samples, report = decode(kinds.parent, tmp_path)
    padded = [
        name
        for name, original in originals.items()
        if name in samples and not np.array_equal(samples[name]["img"], samples[original]["img"])
    ]
    assert padded == []
    assert all(name in samples or f"{name}: " in report for name in originals)


def test_floats_are_refused(kinds, tmp_path):
    Image.new("F", (8, 8), 0.5).save(kinds / "float.tif")
    assert "float.tif: the TIFF holds signed or floating-point" in decode(kinds.parent, tmp_path)[1]
