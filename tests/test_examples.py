"""The examples, and every Python block in the docs, run as a user would run them."""

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import kmeans_fast

ROOT = Path(__file__).parents[1]


def quickstart(folder, *arguments):
    command = [sys.executable, ROOT / "examples/quickstart.py", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_quickstart(tmp_path):
    theirs, ours = map(float, re.findall(r"inertia (\S+)", quickstart(tmp_path).stdout))
    assert ours == pytest.approx(theirs, rel=0.05)
    picture = Image.open(tmp_path / "quickstart.png")
    assert (picture.size, len(picture.getcolors())) == ((640, 427), 16)


def test_quickstart_with_a_16_bit_gray_image(tmp_path):
    levels = np.arange(0, 256, 16, dtype=np.uint16).repeat(6).reshape(8, 12)
    Image.fromarray(levels << 8).save(tmp_path / "my image.png")
    quickstart(tmp_path, "my image.png", "--output", "out.png").check_returncode()
    assert (np.asarray(Image.open(tmp_path / "out.png")) == levels[..., None]).all()


def test_quickstart_names_a_missing_file(tmp_path):
    assert "error: [Errno 2] No such file" in quickstart(tmp_path, "absent.jpg").stderr


def example(name, folder):
    command = [sys.executable, ROOT / "examples" / name]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def test_seven_customers(tmp_path):
    assert "Labels [0, 0, 1, 1, 1, 1, 1], inertia 34.1" in example("seven_customers.py", tmp_path)


def test_topics(tmp_path):
    topics = example("topics.py", tmp_path).splitlines()
    assert len(topics) == 10 and any("logger" in topic for topic in topics)


def test_segments(tmp_path):
    assert re.search(r"car +campsite +family +summer", example("segments.py", tmp_path))


@pytest.mark.skipif(not find_spec("faiss"), reason="needs faiss")
def test_ivf_pq(tmp_path):
    assert int(re.findall(r"(\d+)%", example("ivf_pq.py", tmp_path))[0]) >= 90


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_docs_run_and_link(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target


def test_customers(tmp_path):
    kept = re.search(r"(\d+)% kept their segment", example("customers.py", tmp_path))
    assert int(kept[1]) > 90 and (tmp_path / "customers.png").exists()


def test_shapes(tmp_path):
    example("shapes.py", tmp_path)
    assert np.asarray(Image.open(tmp_path / "shapes.png")).shape[:2] == (666, 1170)


def test_the_api_page_has_every_public_name():
    listed = set(re.findall(r"`(\w+)", (ROOT / "docs/api.md").read_text(encoding="utf-8")))
    assert {
        *kmeans_fast.__all__,
        *kmeans_fast.hierarchy.__all__,
        *kmeans_fast.plot.__all__,
    } <= listed
