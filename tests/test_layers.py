import ast
from pathlib import Path

import tagweave

STAGES = [
    "labels",
    "sources",
    "workspace",
    "features",
    "learning",
    "sampling",
    "outputs",
    "steps",
    "project",
    "review",
    "cli",
]


def test_imports_run_one_way():
    root, seen = Path(tagweave.__file__).parent, set()
    for path in root.rglob("*.py"):
        stage = path.relative_to(root).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("tagweave.") and stage in STAGES:
                seen.add((stage, node.module.split(".")[1]))
    between = {(user, used) for user, used in seen if used in STAGES and used != user}
    assert ("steps", "sources") in between
    assert {
        (user, used) for user, used in between if STAGES.index(used) > STAGES.index(user) or user == "learning"
    } == set()
