import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import tagweave

ROOT = Path(tagweave.__file__).parent
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(path.read_bytes())
    for path in ROOT.rglob("*.py")
    if path.parent != ROOT or not path.stem.startswith("__")
}
# From the bottom up. A part imports only from itself and from earlier ones.
PARTS = [
    *("arrays", "errors", "logins", "files", "jit", "progress"),
    *("execution", "estimators", "learning"),
    *("spreadsheets", "sources", "crawl", "labels", "workspace", "features", "ingest", "scoring", "outputs", "review"),
    *("steps", "project", "shortcuts", "cli"),
]


def imports(tree):
    """Also those inside functions, and those that only the type checker makes."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "tagweave":
            module = node.module.partition(".")[2]
            for name in node.names:
                submodule = f"{module}.{name.name}".lstrip(".")
                yield submodule if submodule in TREES else module


IMPORTS = {module: set(imports(tree)) - {module, ""} for module, tree in TREES.items()}


def part(module):
    return module.partition(".")[0]


def test_imports_run_one_way():
    pairs = {(user, used) for user, every in IMPORTS.items() for used in every}
    assert ("steps.add", "ingest.updating") in pairs
    assert {(user, used) for user, used in pairs if PARTS.index(part(used)) > PARTS.index(part(user))} == set()


def test_no_modules_import_each_other_in_a_circle():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) == len(TREES)  # It raises CycleError.


@pytest.mark.parametrize("folder", sorted({path.parent for path in ROOT.rglob("*.py")}), ids=lambda path: path.name)
def test_no_folder_is_a_heap(folder):
    assert len(list(folder.glob("*.py"))) <= 15


def test_no_two_classes_share_a_name():
    names = Counter(node.name for tree in TREES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
