"""What MMOCR needs to run Keel's configs here. Importing this makes MMOCR importable."""

import importlib
from pathlib import Path
from typing import Any
from unittest import mock

import mmcv
import mmdet
import numpy as np
from mmengine.dataset import BaseDataset
from torch import nn

# imgaug reads a table that NumPy 2 dropped.
np.__dict__.setdefault(
    "sctypes",
    {
        "int": [np.int8, np.int16, np.int32, np.int64],
        "uint": [np.uint8, np.uint16, np.uint32, np.uint64],
        "float": [np.float16, np.float32, np.float64],
    },
)

# MMOCR refuses these releases by their numbers alone.
with (
    mock.patch.object(mmcv, "__version__", "2.0.1"),
    mock.patch.object(mmdet, "__version__", "3.1.0"),
):
    registry = importlib.import_module("mmocr.registry")
    models = importlib.import_module("mmocr.models")


class IcdarFolderDataset(BaseDataset):
    """MMOCR has its users convert ICDAR's gt_*.txt files first."""

    def load_data_list(self) -> list[dict[str, Any]]:
        items = []
        for image in sorted(Path(self.data_prefix["img_path"]).iterdir()):
            text = (Path(self.data_prefix["ann_path"]) / f"gt_{image.stem}.txt").read_text(
                "utf-8-sig"
            )
            instances = []
            for *numbers, words in (line.split(",", 8) for line in text.splitlines() if line):
                corners = np.array(numbers, np.float32).reshape(4, 2)
                box = [*corners.min(0), *corners.max(0)]
                instances.append(
                    {
                        "polygon": corners.ravel(),
                        "bbox": box,
                        "bbox_label": 0,
                        "ignore": words == "###",
                    }
                )
            items.append({"img_path": str(image), "instances": instances})
        return items


def narrow_vgg(base_channels: int = 64, **options: Any) -> Any:
    """MMOCR's MiniVGG, whose widths are fixed, with Keel's option for them."""
    source = importlib.import_module("mmocr.models.textrecog.backbones.mini_vgg")

    def scaled(channels: int) -> int:
        return channels if channels < 64 else channels * base_channels // 64

    layers = mock.Mock(wraps=nn)
    layers.Conv2d = lambda inputs, outputs, *rest: nn.Conv2d(scaled(inputs), scaled(outputs), *rest)
    layers.BatchNorm2d = lambda channels: nn.BatchNorm2d(scaled(channels))
    with mock.patch.object(source, "nn", layers):
        return source.MiniVGG(**options)


def narrow_decoder(hidden_channels: int = 256, **options: Any) -> Any:
    """The same for its CRNNDecoder."""
    decoder = models.CRNNDecoder(**options)
    if decoder.rnn_flag:
        hidden, symbols = hidden_channels, decoder.dictionary.num_classes
        decoder.decoder[0] = models.BidirectionalLSTM(options["in_channels"], hidden, hidden)
        decoder.decoder[1] = models.BidirectionalLSTM(hidden, hidden, symbols)
    return decoder


registry.DATASETS.register_module(module=IcdarFolderDataset)
registry.MODELS.register_module("MiniVGG", force=True, module=narrow_vgg)
registry.MODELS.register_module("CRNNDecoder", force=True, module=narrow_decoder)


def write_dictionary(model: dict[str, Any], folder: Path) -> None:
    """MMOCR takes a dictionary's characters from a file only."""
    dictionary = model.get("decoder", {}).get("dictionary", {})
    if "characters" in dictionary:
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / "dictionary.txt"
        path.write_text("\n".join(dictionary.pop("characters")), "utf-8")
        dictionary["dict_file"] = str(path)
