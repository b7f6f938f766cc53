"""Imports point toward `core`, wherever in a file they stand, and no library is declared in vain."""

import ast
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "python" / "vivoseg"
# Packages in one layer do not import each other.
LAYERS = (
    "core", "jvm", "io", "kernels", "engines", "steps", "validation", "learning",
    "vessels niche echo lung larva", "studies", "batch", "cli", "fiji",
)  # fmt: skip
LAYER_OF = {package: at for at, layer in enumerate(LAYERS) for package in layer.split()}


def imported_by(path):
    """Every dotted name that is imported, or taken from the top package."""
    package = path.relative_to(PACKAGE.parent).parts[:-1]
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package[: len(package) + 1 - node.level] if node.level else ()
            yield from (".".join(filter(None, (*parents, node.module, each.name))) for each in node.names)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "vivoseg":
            yield f"vivoseg.{node.attr}"


IMPORTS = {path.relative_to(PACKAGE): set(imported_by(path)) for path in PACKAGE.glob("*/**/*.py")}


def test_imports_point_toward_core():
    wrong = []
    for path, names in IMPORTS.items():
        own = path.parts[0]
        for other in {name.split(".")[1] for name in names if name.startswith("vivoseg.")}:
            # The public names, such as vivoseg.segment_vessels, would be a way round the layers.
            layer = LAYER_OF.get(other, -1 if other.startswith("__") else len(LAYERS))
            if other != own and layer >= LAYER_OF[own]:
                wrong.append(f"{path.as_posix()} uses vivoseg.{other}")
    assert not wrong


def test_every_dependency_is_imported():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    providers = packages_distributions()
    modules = {name.split(".")[0] for names in IMPORTS.values() for name in names}
    used = {canonicalize_name(each) for module in modules for each in providers.get(module, ())}
    assert {canonicalize_name(Requirement(line).name) for line in project["dependencies"]} <= used
