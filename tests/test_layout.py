"""The manual against the code."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OWNERS = {"ray": "distributed", "mlflow": "registry"}


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for name in [node.module] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]:
                yield [*name.split("."), ""][:2]


def test_imports_point_up_the_table_of_folders():
    rows = re.findall(r"^\| (`[a-z`, ]+`) \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    order = re.findall(r"\w+", " ".join(rows))
    assert set(order) == {each.parent.name for each in ROOT.glob("ppiscale/*/__init__.py")}
    against = [
        f"{file.relative_to(ROOT)} imports {package} {part}"
        for at, folder in enumerate(order)
        for file in (ROOT / "ppiscale" / folder).rglob("*.py")
        for package, part in imports(file)
        if (package == "ppiscale" and part in order[at + 1 :]) or OWNERS.get(package, folder) != folder
    ]
    assert not against


def test_the_tasks_and_actors_of_shards_start_without_torch():
    modules = "ppiscale.distributed.shards, ppiscale.shards.prepare, ppiscale.models.linear"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'torch' not in sys.modules"], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
