"""Makes a stand-in for a corpus of sign language from Weizmann's silhouettes, in SLRT's formats.

weizmann_sentences.py SILHOUETTES OUT: a gloss is a stretch of one action, and a sentence joins a
few by one person. The frames follow the person, as a camera follows a signer.
"""

import gzip
import pickle
import sys
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

WINDOW, SIDE = 96, 48
SENTENCES = {"train": 600, "val": 120}
Frame = NDArray[np.uint8]


def centred_frames(path: Path) -> Iterator[Frame]:
    video = cv2.VideoCapture(str(path))
    while (frame := video.read()[1]) is not None:
        rows, columns = np.nonzero(frame[..., 0] > 127)
        if len(rows) > 0:
            window = cv2.getRectSubPix(
                frame[..., 0], (WINDOW, WINDOW), (columns.mean(), rows.mean())
            )
            yield cv2.resize(window, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.uint8)


def keypoints_of(frame: Frame) -> NDArray[np.float32]:
    """The silhouette's farthest point in each of eight directions, with a confidence of 1."""
    points = np.argwhere(frame > 63)[:, ::-1]
    angles = np.arange(8) * np.pi / 4
    farthest = points[(points @ np.stack([np.cos(angles), np.sin(angles)])).argmax(0)]
    return np.pad(farthest, ((0, 0), (0, 1)), constant_values=1).astype(np.float32)


def draw_sentence(
    clips: list[tuple[str, list[Frame]]], random: np.random.Generator
) -> tuple[list[str], list[Frame]]:
    glosses: list[str] = []
    frames: list[Frame] = []
    for choice in random.choice(len(clips), random.integers(2, 5), replace=False):
        gloss, whole = clips[choice]
        length = min(2 * int(random.integers(12, 17)), len(whole))
        start = random.integers(len(whole) - length + 1)
        step = -1 if random.random() < 0.5 else 1
        if gloss not in glosses[-1:]:
            glosses.append(gloss)
            frames += [frame[:, ::step] for frame in whole[start : start + length : 2]]
    return glosses, frames


def main(source: Path, out: Path) -> None:
    random = np.random.default_rng(0)
    actions = (source / "classes.txt").read_text().upper().split()
    keypoints = {}
    out.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(out / "frames.zip", "w") as archive:
        for split, count in SENTENCES.items():
            people = defaultdict(list)
            for path, label in map(str.split, (source / f"{split}.txt").read_text().splitlines()):
                clip = (actions[int(label)], list(centred_frames(source / path)))
                people[Path(path).name.split("_")[0]].append(clip)
            sentences = []
            for number in range(count):
                signer = sorted(people)[number % len(people)]
                glosses, frames = draw_sentence(people[signer], random)
                name = f"{split}/{number}"
                for i, frame in enumerate(frames):
                    archive.writestr(f"{name}/{i}.png", cv2.imencode(".png", frame)[1].tobytes())
                keypoints[name] = {"keypoints": np.stack([keypoints_of(frame) for frame in frames])}
                sentences.append(
                    {
                        "name": name,
                        "signer": signer,
                        "gloss": " ".join(glosses),
                        "num_frames": len(frames),
                    }
                )
            (out / f"{split}.gz").write_bytes(gzip.compress(pickle.dumps(sentences)))
    (out / "keypoints.pkl").write_bytes(pickle.dumps(keypoints))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
