"""Every config of the six toolboxes is translated, and then is built or is refused by name.

With -s it prints the counts.
"""

import json
import re
import shutil
import subprocess
from collections import Counter

import pytest
from old_runs import BUILD, configs_of

SCOPES = {"mmcls": "mmpretrain"}
PACKAGES = ["mmdet", "mmseg", "mmcls", "mmocr", "mmaction", "mmdet3d"]


def survey(folder):
    paths = sorted(path for path in folder.rglob("*.py") if "_base_" not in path.parts)
    done = subprocess.run([BUILD / "survey_configs", *paths], capture_output=True, check=True)
    return dict(zip(paths, map(json.loads, done.stdout.splitlines()), strict=True))


@pytest.mark.parametrize("package", PACKAGES)
def test_every_config(package, tmp_path):
    # In a copy, as a user has it, no helper variable is excused for being the toolbox's own.
    results = survey(shutil.copytree(configs_of(package), tmp_path / "configs"))
    (tmp_path / "results.json").write_text(json.dumps({str(k): v for k, v in results.items()}))
    print(package, len(results), Counter(result["stage"] for result in results.values()))
    for path, result in results.items():
        # MMDetection3D's detectors for nuImages are MMDetection's.
        scope = "mmdet" if "nuimages" in path.parts else SCOPES.get(package, package)
        assert result.get("scope", "") in ("", scope), path
        if result["stage"] == "listing":
            assert "Keel lacks" in result["error"], path
        elif "error" in result:
            assert re.match(r"\S*\.py:", result["error"]), result["error"]
    assert any(result["stage"] == "built" for result in results.values())
