import ast
from pathlib import Path

ENGINE = Path(__file__).parents[1] / "innerear"
# The order of docs/architecture.md. Each imports only from those before it.
BASICS = "core catalogue"
STEPS = "records scan networks roi agents anomaly anatomy findings bundle export storage simulate"
LAYERS = f"{BASICS} {STEPS} choice assessment pipeline analysis batch __init__ cli __main__".split()


def test_the_engines_imports_run_one_way():
    for path in ENGINE.rglob("*.py"):
        parts = path.relative_to(ENGINE).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts) and node.module:
                assert LAYERS.index(node.module.partition(".")[0]) < LAYERS.index(parts[0]), (path, node.module)
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = {getattr(node, "module", None) or alias.name for alias in node.names}
                assert not {name.partition(".")[0] for name in names} & {"slicer", "qt", "innerear_training"}, path
