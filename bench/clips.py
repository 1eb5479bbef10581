"""Generates videos and a corpus of signs from the images of images.py."""

import gzip
import pickle
import zipfile
from pathlib import Path

import cv2
import numpy as np


def film(folder: Path, videos: Path, count: int = 8, each: int = 256) -> None:
    """Pans over the images in `folder`: ten seconds at 340 x 256, as Kinetics is usually kept."""
    videos.mkdir()
    for number, path in enumerate(sorted(folder.glob("*/*.jpg"))[:count]):
        image = np.asarray(cv2.imread(str(path)))
        codec = cv2.VideoWriter.fourcc(*"mp4v")
        writer = cv2.VideoWriter(str(videos / f"{number}.mp4"), codec, 30, (340, 256))
        for frame in range(300):
            writer.write(image[frame // 3 :, frame // 2 :][:256, :340].copy())
        writer.release()
    (videos / "list.txt").write_text("".join(f"{i}.mp4 {i}\n" for i in range(count)) * each)


def sign(folder: Path, corpus: Path, frames: int, count: int, glosses: int = 1235) -> None:
    """Sentences of one length in SLRT's formats, with random keypoints and glosses."""
    random = np.random.default_rng(0)
    corpus.mkdir()
    image = np.asarray(cv2.imread(str(min(folder.glob("*/*.jpg")))))
    pictures = [cv2.imencode(".png", image[:260, i : i + 210])[1] for i in range(frames)]
    sentences, keypoints = [], {}
    with zipfile.ZipFile(corpus / "frames.zip", "w") as archive:
        for name in map(str, range(count)):
            for number, picture in enumerate(pictures):
                archive.writestr(f"{name}/{number}.png", picture.tobytes())
            words = " ".join(map(str, random.integers(1, glosses, frames // 12)))
            sentences.append({"name": name, "gloss": words, "num_frames": frames})
            keypoints[name] = {"keypoints": random.uniform(0, 210, (frames, 133, 3))}
    (corpus / "list.gz").write_bytes(gzip.compress(pickle.dumps(sentences)))
    (corpus / "keypoints.pkl").write_bytes(pickle.dumps(keypoints))
    vocabulary = {"<s>": 0} | {str(number): number for number in range(1, glosses)}
    (corpus / "gloss2ids.pkl").write_bytes(pickle.dumps(vocabulary))
