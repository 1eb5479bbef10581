"""Proves Keel on this machine's GPU, and writes one report as it goes. It needs no network."""

import argparse
import importlib.util
import os
import tempfile
from pathlib import Path

from checks import PARTS, Kit
from report import Report

SOURCE = Path(__file__).resolve().parent.parent


def link_wheels(build: Path) -> None:
    """The bundle's programs look for PyTorch's libraries under this link."""
    torch = importlib.util.find_spec("torch")
    if not torch or not torch.origin:
        raise SystemExit("run this with a Python that has PyTorch")
    packages = Path(torch.origin).parent.parent
    wanted = (build / "torch_version").read_text().strip()
    if not any(packages.glob(f"torch-{wanted}*.dist-info")):
        raise SystemExit(f"this kit was built for PyTorch {wanted}, and {packages} has another")
    (build / "wheels").unlink(missing_ok=True)
    (build / "wheels").symlink_to(packages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="only this part")
    parser.add_argument("--rehearse", action="store_true", help="use a simulated accelerator")
    parser.add_argument("--report", type=Path, default=Path("gpu-report.txt"))
    parser.add_argument("--seconds", type=float, default=480, help="the limit of each command")
    arguments = parser.parse_args()

    build = Path(os.environ.get("KEEL_BUILD", SOURCE / "bin"))
    if (build / "torch_version").exists():
        link_wheels(build)
        os.environ["PYTHONPATH"] = str(SOURCE / "peers")
    os.environ.update(KEEL_SOURCE=str(SOURCE), KEEL_BUILD=str(build))
    report = Report(arguments.report.resolve(), arguments.seconds)
    with tempfile.TemporaryDirectory() as scratch:
        kit = Kit(SOURCE, build, Path(scratch), "sim" if arguments.rehearse else "cuda", report)
        for part in arguments.only or PARTS:
            for name, work in PARTS[part](kit):
                report.check(f"{part}: {name}", work)
    print(f"The report is {report.path}")
    raise SystemExit(report.has_failures)


if __name__ == "__main__":
    main()
