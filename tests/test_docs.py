import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import tomlkit
import typer

from bevlens.dashboard.cli.main import app
from bevlens.demo_data import SETS
from bevlens.metrics import evaluate, load
from bevlens.metrics.comparison import compare
from bevlens.metrics.gate import check_gate, gate_rules

ROOT = Path(__file__).resolve().parents[1]
PAGES = {page: page.read_text("utf-8") for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def examples(language):
    return [
        pytest.param(code, id=page.name)
        for page, text in PAGES.items()
        for named, code in FENCED.findall(text)
        if named == language
    ]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", PAGES[page]), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    name, _, anchor = link.partition("#")
    target = (page.parent / name).resolve() if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def link_demo(name, folder):
    for entry in (SETS / name).iterdir():
        (folder / entry.name).symlink_to(entry)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_images_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", FENCED.sub("", PAGES[page]))
    assert [link for link in links if not resolves(page, link)] == []


@pytest.mark.parametrize("code", examples("python"))
def test_a_python_example_runs_on_the_demo(code, tmp_path, monkeypatch, capsys):
    link_demo("driving", tmp_path)
    for name, side in {"labels": "labels", "predictions": "candidate", "old": "baseline", "new": "candidate"}.items():
        pd.read_parquet(tmp_path / side / "boxes.parquet").to_csv(tmp_path / f"{name}.csv", index=False)
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert capsys.readouterr().out


def test_the_python_examples_pass_mypy(tmp_path):
    # `make lint` links the package's folders there. Sharing its cache makes this quick.
    (links := ROOT / ".venv" / "links" / "bevlens").mkdir(parents=True, exist_ok=True)
    for package in {"metrics", "dashboard", "demo_data"} - {path.name for path in links.iterdir()}:
        (links / package).symlink_to(ROOT / package)
    files = [tmp_path / f"example_{number}.py" for number, _ in enumerate(examples("python"))]
    for file, example in zip(files, examples("python"), strict=True):
        file.write_text(example.values[0], "utf-8")
    done = subprocess.run([sys.executable, "-m", "mypy", *files], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("text", examples("toml"))
def test_a_toml_example_runs_in_place_of_the_demos_own_tables(text, tmp_path):
    example = tomllib.loads(text)
    link_demo("traffic" if "stmap" in example else "driving", tmp_path)
    project = tomllib.loads((tmp_path / "bevlens.toml").read_text("utf-8")) | example
    (tmp_path / "example.toml").write_text(tomlkit.dumps(project), "utf-8")
    study = load(tmp_path / "example.toml")
    assert all(task.summary["tp"] + task.summary["fn"] > 0 for task in evaluate(study).tasks.values())
    if "gate" in example:
        comparisons = compare(study, draws=10)
        assert check_gate(comparisons, gate_rules(study.project.gate, list(comparisons)))


@pytest.mark.parametrize("command", typer.main.get_command(app).commands.values(), ids=lambda command: command.name)
def test_every_flag_is_documented(command):
    documented = re.findall(r"`(--?[\w-]+)", "".join(PAGES.values()))
    flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts) if flag.startswith("-")}
    assert flags
    assert flags - set(documented) == set()
