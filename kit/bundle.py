"""bundle.py BUILD packs the kit: its programs, the libraries that PyTorch lacks, and the peers."""

import importlib.metadata
import re
import shutil
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
PROGRAMS = ("trainer", "test_trainer", "unit_tests", "end_to_end_tests")
FOLDERS = ("bench", "configs", "kit", "tests/fixtures", "tests/goldens")
WHEEL_FOLDERS = ("torch/lib", "nvidia/cu13/lib", "nvidia/nccl/lib")


def libraries_of(program: Path, build: Path) -> dict[str, Path]:
    """By the names that they are loaded under: those of the build, and of its environment."""
    listing = subprocess.run(["ldd", program], check=True, capture_output=True, text=True).stdout
    found = {name: Path(path) for name, path in re.findall(r"(\S+) => (/\S+)", listing)}
    own = {build / "lib", Path(sys.prefix) / "lib"}
    packages = Path(str(importlib.metadata.distribution("torch").locate_file("")))
    in_wheels = {file.name for folder in WHEEL_FOLDERS for file in (packages / folder).iterdir()}
    return {
        name: path
        for name, path in found.items()
        if path.parent.resolve() in own and name not in in_wheels
    }


def copy_binary(source: Path, target: Path, search_path: list[str]) -> None:
    shutil.copy(source, target)
    subprocess.run(["strip", target], check=True)
    rpath = ":".join(f"$ORIGIN/{folder}" for folder in search_path)
    subprocess.run(["patchelf", "--force-rpath", "--set-rpath", rpath, target], check=True)


def main(build: Path) -> None:
    kit = build / "keel-gpu-kit"
    shutil.rmtree(kit, ignore_errors=True)
    for folder in FOLDERS:
        shutil.copytree(SOURCE / folder, kit / folder, ignore=shutil.ignore_patterns("__pycache__"))
    binaries = kit / "bin"
    (binaries / "lib").mkdir(parents=True)
    (binaries / "share/keel").mkdir(parents=True)
    (binaries / "share/keel/configs").symlink_to("../../../configs")
    (binaries / "torch_version").write_text(importlib.metadata.version("torch") + "\n")

    libraries: dict[str, Path] = {}
    for name in PROGRAMS:
        search_path = ["lib", *(f"wheels/{folder}" for folder in WHEEL_FOLDERS)]
        copy_binary(build / name, binaries / name, search_path)
        libraries |= libraries_of(build / name, build)
    for name, path in libraries.items():
        copy_binary(path, binaries / "lib" / name, ["."])

    install = ["install", "--quiet", "--no-deps", "--no-compile", "--root-user-action", "ignore"]
    peers = ["--target", str(kit / "peers"), "--requirement", str(SOURCE / "kit/peers.txt")]
    subprocess.run([sys.executable, "-m", "pip", *install, *peers], check=True)

    archive = build / "keel-gpu-kit.tar.xz"
    subprocess.run(["tar", "-I", "xz -T0", "-cf", archive, "-C", build, kit.name], check=True)
    print(f"{archive}: {archive.stat().st_size / 2**20:.0f} MiB")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
