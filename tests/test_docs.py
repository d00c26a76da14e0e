"""The docs' examples run, each page in a directory of its own.

A block whose first line is a comment with a file name is saved under that name. The other
Python blocks of a page run as one script. Of a shell block, the `ga-plugins` lines run.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import api_reference
import pytest
from helpers import COMMAND

from ga_plugins import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def find_code_blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(encoding="utf-8"), re.M | re.S)


def assert_succeeds(command):
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, f"{command}\n{process.stdout}{process.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page):
    script = []
    for language, text in find_code_blocks(page):
        if file_name := re.match(r"# ([\w/-]+\.\w+)\n", text):
            Path(file_name[1]).write_text(text, encoding="utf-8")
        elif language == "python":
            script.append(text)
        elif language == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                if line.startswith("ga-plugins "):
                    assert_succeeds([*COMMAND, *shlex.split(line, comments=True)[1:]])
    if script:
        Path("examples.py").write_text("\n".join(script), encoding="utf-8")
        assert_succeeds([sys.executable, "examples.py"])


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    reached = set()
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
            if page.name == "README.md":
                reached.add(ROOT / link)
    assert set(PAGES[1:]) <= reached


def test_links_to_sections_find_their_headings():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", page.read_text("utf-8")):
            text = (page.parent / file if file else page).read_text("utf-8").lower()
            headings = re.findall(r"^#+ (.+)", text, re.M)
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in headings], page


def test_the_api_reference_is_current():
    assert api_reference.PAGE.read_text(encoding="utf-8") == api_reference.render_page()


@pytest.mark.parametrize(("name", "optimum"), [("ft06", 55), ("la01", 666)])
def test_the_manuals_job_shop_reaches_published_optima(data, name, optimum):
    [source] = [
        x for _, x in find_code_blocks(ROOT / "docs/tasks/local-search.md") if "# shop.py" in x
    ]
    Path("shop.py").write_text(source)
    results = [
        run("shop.py", file=data / "jobshop" / name, stop_fitness=optimum, seed=x) for x in range(3)
    ]
    assert [result.fitness for result in results] == [optimum] * 3
