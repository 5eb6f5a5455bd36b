"""The benchmark's one command, on a simulated archive in the official layout that loopback serves."""

import hashlib
import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest

from agent import workspace
from agent.record.ledger import Ledger
from frozen.data.presets import presets
from tests.e2e.workspaces import call
from tests.frozen.data.presets.test_presets import official_archive

pytestmark = pytest.mark.slow


def test_one_command_downloads_checks_the_baseline_searches_and_submits(tmp_path):
    archive, home = (
        official_archive(tmp_path / "mirror", users=150, rows=(3000, 900, 1200)),
        tmp_path / "home",
    )
    workspace.create(home)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=archive.parent)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        source = home / "frozen/data/presets/presets.py"
        text = source.read_text().replace(presets.URL, f"http://127.0.0.1:{server.server_port}/")
        md5 = hashlib.md5(archive.read_bytes()).hexdigest()
        source.write_text(text.replace(presets.RELEASES["kuairand-pure"].md5, md5))
        try:
            call(home, "assay", "pin")
            command = "assay run --dataset kuairand-pure --rules organisers --max-experiments 2"
            output = call(home, *command.split(), no_proxy="127.0.0.1")
        finally:
            server.shutdown()

    run = Ledger(home / "runs/kuairand-pure")
    assert "DOES NOT match the published figure, 0.6014695" in output  # these rows are simulated
    assert (run.search.epsilon, run.start.rules["judge.select_on"]) == (0.002, "validation")
    assert {"onehot_feat17", "music_type", "upload_dt"} <= {each.name for each in run.start.manifest.columns}
    submission = pd.read_csv(run.folder / "submission.csv")
    assert (list(submission), len(submission)) == (["row_id", "user_id", "video_id", "score"], 1200)

    final = json.loads((run.folder / "final.json").read_bytes())
    assert final["final"]["test"]["primary"] < final["oracle"]["primary"] < 1 and final["random_gains"]
    assert final["resources"]["tokens"] == 0 and "of CPU time" in (run.folder / "report.html").read_text()
