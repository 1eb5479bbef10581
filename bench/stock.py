"""The stock peer: MMEngine with its defaults.

stock.py CONFIG WORK_DIR [KEY=VALUE ...] prints a line as each step ends. Under torchrun it is DDP.
"""

import sys
from pathlib import Path

from mmengine.dist import is_main_process
from mmengine.hooks import Hook

from peer import build_runner, resolved_config


class AnnounceStep(Hook):
    def after_train_iter(self, *_: object, **__: object) -> None:
        if is_main_process():
            print("step done", flush=True)


def main(config: str, work_dir: str, *overrides: str) -> None:
    runner = build_runner(resolved_config(Path(config), overrides), Path(work_dir))
    runner.register_hook(AnnounceStep(), "LOWEST")
    runner.train()


if __name__ == "__main__":
    main(*sys.argv[1:])
