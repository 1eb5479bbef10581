"""Generates scans in KITTI's folders, and the info pickle that MMDetection3D needs for them."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

WIDTH, HEIGHT = 1242, 375
CLASSES = ["Pedestrian", "Cyclist", "Car", "Van", "Truck", "Person_sitting", "Tram", "Misc"]
#: Height, width and length.
SIZES = {
    "Pedestrian": (1.73, 0.6, 0.8),
    "Cyclist": (1.73, 0.6, 1.76),
    "Car": (1.56, 1.6, 3.9),
    "Van": (2.2, 1.9, 5.1),
    "Person_sitting": (1.3, 0.6, 0.8),
}
TO_IMAGE = np.array([[720, 0, 610, 45], [0, 720, 173, 0.2], [0, 0, 1, 0.003]])
RECTIFY = np.array([[0.99995, 0.01, 0], [-0.01, 0.99995, 0], [0, 0, 1]])
TO_CAMERA = np.array([[0.007, -1, 0, 0], [0.015, 0, -1, -0.08], [1, 0.007, 0.015, -0.27]])
ROAD = np.array([0.01, -1, 0.005, 1.65])


def numbers(values: Any) -> str:
    return " ".join(f"{value:.6g}" for value in np.ravel(values))


def place_object(random: np.random.Generator, reach: float) -> list[Any]:
    """The columns of a label."""
    name = random.choice(list(SIZES), p=[0.25, 0.2, 0.4, 0.1, 0.05])
    size = np.array(SIZES[name]) * random.uniform(0.9, 1.1, 3)
    depth = random.uniform(0.3, 0.9) * reach
    floor = np.array([random.uniform(-0.45, 0.45) * depth, 1.65, depth])
    column, row, _ = TO_IMAGE @ [*floor, 1] / depth
    tall, wide = 720 / depth * size[0], 720 / depth * size[1:].mean()
    turn = random.uniform(-np.pi, np.pi)
    clarity = [random.choice([0, 0, 0.2, 0.4, 0.7]), random.choice([0, 0, 1, 2, 3])]
    outline = [column - wide / 2, row - tall, column + wide / 2, row]
    return [name, *clarity, turn - np.arctan2(floor[0], depth), *outline, *size, *floor, turn]


def scan(random: np.random.Generator, objects: list[list[Any]], reach: float, beams: int) -> Any:
    """What a spinning lidar sees in the camera's view: a road, walls, and points in each object."""
    down, around = np.meshgrid(np.linspace(0.25, -0.03, beams), np.linspace(-0.7, 0.7, 10 * beams))
    walls = np.repeat(random.uniform(0.2, 0.95, 10) * reach, beams)[:, None]
    distance = np.minimum(1.7 / np.tan(down.clip(1e-3)), walls) + random.normal(0, 0.03, down.shape)
    rays = np.stack([np.cos(around), np.sin(around), -np.tan(down)], 2)
    parts = [(rays * distance[..., None]).reshape(-1, 3)]
    for *_, height, width, _length, x, y, z, _turn in objects:
        inside = random.uniform([-0.5, -0.5, 0], [0.5, 0.5, 1], (3 * beams, 3))
        parts.append(inside * [width, width, height] + [z, -x, -y])
    points = np.concatenate(parts)
    return np.c_[points, random.uniform(0, 1, len(points))].astype(np.float32)


def generate(root: Path, count: int, reach: float = 60, beams: int = 42, objects: int = 6) -> None:
    """Frames, listed in all.txt and all.pkl. By default a scan has 18,000 points, as KITTI's do."""
    random = np.random.default_rng(0)
    folder = root / "training"
    for name in ("velodyne", "image_2", "calib", "label_2", "planes"):
        (folder / name).mkdir(parents=True)
    ids = [f"{number:06}" for number in range(count)]
    for name in ids:
        labels = [place_object(random, reach) for _ in range(objects)]
        scan(random, labels, reach, beams).tofile(folder / f"velodyne/{name}.bin")
        lines = [f"{label[0]} {numbers(label[1:])}\n" for label in labels]
        region = (
            f"DontCare -1 -1 -10 {numbers([500, 150, 700, 260])} -1 -1 -1 -1000 -1000 -1000 -10\n"
        )
        lines.insert(random.integers(1, len(lines) + 1), region)
        (folder / f"label_2/{name}.txt").write_text("".join(lines))
        matrices = {"P2": TO_IMAGE, "R0_rect": RECTIFY, "Tr_velo_to_cam": TO_CAMERA}
        calibration = "".join(f"{key}: {numbers(matrix)}\n" for key, matrix in matrices.items())
        (folder / f"calib/{name}.txt").write_text(calibration)
        (folder / f"planes/{name}.txt").write_text(f"# Plane\nWidth 4\nHeight 1\n{numbers(ROAD)}\n")
        blobs = Image.fromarray(random.integers(0, 256, (24, 80, 3), dtype=np.uint8))
        blobs.resize((WIDTH, HEIGHT)).save(folder / f"image_2/{name}.png", compress_level=1)
    (root / "all.txt").write_text("".join(f"{name}\n" for name in ids))
    write_infos(folder, ids, root / "all.pkl")


def read_instance(line: str) -> dict[str, Any]:
    name, *columns = line.split()
    truncated, occluded, alpha, *outline, height, width, length, x, y, z, turn = map(float, columns)
    label = CLASSES.index(name) if name in CLASSES else -1
    return {
        "bbox": outline,
        "bbox_3d": [x, y, z, length, height, width, turn],
        "bbox_label": label,
        "bbox_label_3d": label,
        "truncated": truncated,
        "occluded": int(occluded),
        "alpha": alpha,
        "score": 0.0,
    }


def write_infos(folder: Path, ids: list[str], path: Path) -> None:
    infos = []
    for name in ids:
        lines = (folder / f"calib/{name}.txt").read_text().strip().splitlines()
        matrices = {}
        for key, *values in map(str.split, lines):
            matrices[key] = np.eye(4)
            matrices[key][:3, : len(values) // 3] = np.array(values, float).reshape(3, -1)
        width, height = Image.open(folder / f"image_2/{name}.png").size
        camera = {
            "img_path": f"{name}.png",
            "height": np.int32(height),
            "width": np.int32(width),
            "cam2img": matrices["P2:"].tolist(),
            "lidar2cam": (matrices["R0_rect:"] @ matrices["Tr_velo_to_cam:"]).tolist(),
        }
        labels = (folder / f"label_2/{name}.txt").read_text().splitlines()
        infos.append(
            {
                "sample_idx": int(name),
                "images": {"CAM2": camera},
                "lidar_points": {"lidar_path": f"{name}.bin", "num_pts_feats": 4},
                "plane": ROAD.tolist(),
                "instances": [read_instance(line) for line in labels],
            }
        )
    categories = {name: label for label, name in enumerate(CLASSES)} | {"DontCare": -1}
    path.write_bytes(pickle.dumps({"metainfo": {"categories": categories}, "data_list": infos}))


def write_objects(root: Path, each: int = 12, reach: float = 60) -> None:
    """Objects for ObjectSample to paste, and their objects.pkl in upstream's form."""
    random = np.random.default_rng(1)
    (root / "objects").mkdir()
    database: dict[str, list[dict[str, Any]]] = {}
    for number in range(each * len(SIZES)):
        name, *_, height, width, length, x, y, z, turn = place_object(random, reach)
        count = random.integers(2, 40)
        points = random.uniform([-0.5, -0.5, 0, 0], [0.5, 0.5, 1, 1], (count, 4))
        path = f"objects/{number}.bin"
        (points * [width, width, height, 1]).astype(np.float32).tofile(root / path)
        database.setdefault(name, []).append(
            {
                "name": name,
                "path": path,
                "box3d_lidar": np.array([z, -x, -y, length, width, height, turn], np.float32),
                "num_points_in_gt": count,
                "difficulty": np.int32(random.integers(-1, 3)),
            }
        )
    (root / "objects.pkl").write_bytes(pickle.dumps(database))
