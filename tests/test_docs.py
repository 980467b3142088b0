"""The manual's examples run, page by page, on the files that it tells its readers to generate."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import latentspark
from latentspark import cli

ROOT = Path(__file__).parents[1]
PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCK = re.compile(r"^( *)```(sh|python|toml|sql)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)


def blocks(page):
    for indent, language, text in BLOCK.findall(PAGES[page].read_text()):
        yield language, re.sub(f"(?m)^{indent}", "", text)


def commands(text):
    lines = text.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True) for line in lines if line.strip()]


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    subprocess.run([sys.executable, "-m", "latentspark.datasets", folder], check=True)
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if any(blocks(page))])
def test_a_pages_examples_run(spark, examples, page, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(examples, tmp_path / "examples"))
    names = {}
    for language, text in blocks(page):
        if language == "python":
            exec(text, names)
        elif language == "toml":  # whose first line is a comment with the file's name
            Path(text.split()[1]).write_text(text)
        elif language == "sql":
            assert spark.sql(text.replace("/path/to", str(Path.cwd()))).columns
        else:
            for words in commands(text):
                check(words)


def check(words):
    if words[0] == "latentspark":
        cli.main(words[1:])
        if "--out" in words:
            assert any(
                t.head(1) for t in latentspark.load(words[words.index("--out") + 1]).tables.values()
            )
    elif words[0] == "spark-submit":  # which needs a cluster: tests/clusters has one
        (place,) = (place for place, word in enumerate(words) if word.startswith("jobs/"))
        job = (ROOT / words[place]).resolve(strict=True).stem
        assert cli._parser().parse_args([job, *words[place + 1 :]]).out
    elif words[0] == "make":
        subprocess.run([words[0], "--dry-run", *words[1:]], cwd=ROOT, check=True)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        path = (PAGES[page].parent / target).resolve(strict=True) if target else PAGES[page]
        headings = re.findall(r"(?m)^#+ (.*)", path.read_text()) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
        assert not anchor or anchor in slugs, f"{target}#{anchor}"
