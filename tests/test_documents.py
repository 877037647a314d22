"""The examples, and the code and commands in the README and docs, really run."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from test_cli import write_video

import fasteig
from fasteig import datasets
from fasteig.cli.arguments import EXAMPLES, parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def output_of(folder, *arguments):
    environment = os.environ | {"MPLBACKEND": "agg"}
    result = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_the_python_of_a_page_runs_in_order(page, tmp_path):
    assert output_of(tmp_path, "-c", "\n".join(blocks(page, "python")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_commands_parse_and_its_links_lead_somewhere(page):
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("fasteig "):
            assert parser().parse_args(shlex.split(line, comments=True)[1:]).run
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists()


def test_the_references_cover_every_public_name_and_option(capsys):
    api, commands = ((ROOT / "docs" / name).read_text("utf-8") for name in ("api.md", "commands.md"))
    assert [name for name in fasteig.__all__ if getattr(fasteig, name).__name__ not in api] == []
    for command in EXAMPLES:
        with pytest.raises(SystemExit):
            parser().parse_args([command, "--help"])
    assert {option for option in re.findall(r"--[a-z-]+", capsys.readouterr().out) if option not in commands} == set()


@pytest.mark.parametrize(
    ("script", "needs", "words"),
    [
        ("from_match_template.py", "cv2", "in sight"),
        ("parse_scene.py", "matplotlib", "urn robot"),
        ("dask_batch.py", "distributed", str([1] * 12)),
    ],
)
def test_examples(script, needs, words, tmp_path):
    pytest.importorskip(needs)
    assert words in output_of(tmp_path, ROOT / "examples" / script)


def test_the_camera_loop_on_a_video(model, tmp_path):
    pytest.importorskip("cv2")
    room = datasets.clutter((240, 320))
    write_video(
        tmp_path / "belt.mp4",
        [datasets.compose(room, [datasets.place(0, 20, (100 + 5 * n, 120))]).frame for n in range(8)],
    )
    model.save(tmp_path / "duck.npz")
    assert output_of(tmp_path, ROOT / "examples" / "camera_loop.py", "duck.npz", "belt.mp4").count("robot #1") == 8
