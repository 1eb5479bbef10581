"""Training against a real MLflow server on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from mlflow import MlflowClient

DEMO = Path(__file__).parents[2] / "configs/detection/demo.yaml"
EXPERIMENT = "cells & plätelets/1"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def mlflow_server(folder, port):
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--workers", "1"]
    command += ["--port", str(port), "--backend-store-uri", f"sqlite:///{folder}/mlflow.db"]
    with subprocess.Popen(command, cwd=folder, start_new_session=True) as server:
        try:
            client = MlflowClient(f"http://127.0.0.1:{port}")
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            client.search_experiments()
            yield client
        finally:
            os.killpg(server.pid, signal.SIGTERM)


def test_a_run_that_began_without_the_server_arrives_whole(trainer, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    port = free_port()
    backend = {
        "type": "MLflowVisBackend",
        "tracking_uri": f"http://127.0.0.1:{port}",
        "exp_name": EXPERIMENT,
        "tags": {"owner": "lab 7"},
    }

    def train(epochs, *flags):
        options = [
            f"visualizer={json.dumps({'type': 'Visualizer', 'vis_backends': [backend]})}",
            f"train_cfg.max_epochs={epochs}",
            "train_dataloader.dataset.size=80",
            "default_hooks.logger.interval=5",
        ]
        return trainer("--config", DEMO, "--work-dir", "run", *flags, "--cfg-options", *options)

    train(1)
    with mlflow_server(tmp_path, port) as client:
        train(2, "--resume")
        train(3, "--resume")
        (run,) = client.search_runs([client.get_experiment_by_name(EXPERIMENT).experiment_id])
        assert (run.info.run_name, run.info.status) == ("run", "FINISHED")
        assert run.data.tags["owner"] == "lab 7"
        assert run.data.params["model.type"] == "RetinaNet"
        assert [file.path for file in client.list_artifacts(run.info.run_id)] == ["config.yaml"]

        lines = list(map(json.loads, (tmp_path / "run/metrics.jsonl").read_text().splitlines()))
        for phase, name, count in ("train", "loss", 6), ("val", "coco/bbox_mAP", 3):
            history = client.get_metric_history(run.info.run_id, f"{phase}/{name}")
            written = [(line["step"], line[name]) for line in lines if line["phase"] == phase]
            assert sorted((point.step, point.value) for point in history) == written
            assert len(written) == count
