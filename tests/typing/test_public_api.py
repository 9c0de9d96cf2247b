"""What the reference lists is complete: it has docstrings, and exports each type that it hands out."""

import ast
import inspect
import pkgutil
import re
from collections import Counter
from functools import cached_property
from importlib import import_module

import pytest

import agentcore_memory
from agentcore_memory import integrations
from docs.hooks.handles import INTERNAL
from docs.hooks.pages import ROOT, public_modules

PUBLIC = list(public_modules().values())
FORMATS = [each.name for each in pkgutil.iter_modules(integrations.__path__, f"{integrations.__name__}.")]
SOURCES = ["client", "checks", "constructs", "local", "cli"]


def exports(name):
    module = import_module(name)
    return {export: getattr(module, export) for export in getattr(module, "__all__", ())}


def class_names(source):
    trees = (ast.parse(file.read_bytes()) for file in (ROOT / source).rglob("*.py"))
    return [node.name for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]


def public_members(cls):
    """Each member's name, and its function or its annotation."""
    for owner in (owner for owner in cls.__mro__ if owner.__module__.startswith("agentcore_memory")):
        for name, member in (vars(owner) | inspect.get_annotations(owner)).items():
            if not name.startswith("_") and name not in INTERNAL.get(cls.__name__, ()):
                if isinstance(member, property | cached_property):
                    member = member.fget if isinstance(member, property) else member.func
                yield name, inspect.unwrap(member) if inspect.isroutine(member) else member


def is_documented(export):
    """A dataclass or a named tuple without a docstring is given its signature as one."""
    return bool(export.__doc__) and not export.__doc__.startswith(f"{export.__name__}(")


@pytest.mark.parametrize("name", sorted({*PUBLIC, *FORMATS}))
def test_exports_have_docstrings(name):
    """An override may rely on the docstring of what it overrides."""
    missing = []
    for export in exports(name).values():
        if (inspect.isclass(export) or inspect.isfunction(export)) and not is_documented(export):
            missing.append(export.__name__)
        for member, value in public_members(export) if inspect.isclass(export) else ():
            if inspect.isfunction(value) and not inspect.getdoc(getattr(export, member)):
                missing.append(f"{export.__name__}.{member}")
    assert import_module(name).__doc__
    assert missing == []


def test_every_class_of_ours_in_a_public_signature_is_exported():
    public = {name: export for module in PUBLIC for name, export in exports(module).items()}
    hidden = {name for source in SOURCES for name in class_names(source)} - public.keys()
    found = {}
    for name, export in public.items():
        for member, value in public_members(export) if inspect.isclass(export) else [("", export)]:
            written = list(value.__annotations__.values()) if inspect.isfunction(value) else value
            # Another library's class comes with its module's name, unless annotations are postponed.
            ours = re.findall(r"(?:agentcore_memory[\w.]*\.|(?<![\w.]))([A-Z]\w+)", str(written))
            if named := hidden.intersection(ours):
                found[f"{name}.{member}"] = named
    assert found == {}


@pytest.mark.parametrize("source", SOURCES)
def test_a_name_means_one_class(source):
    """Within a package, and beside the client's exports. The local service's `Message` is public too."""
    names = Counter(name.lstrip("_") for name in class_names(source))
    if source != "client":
        names.update(set(agentcore_memory.__all__) - {"Message"})
    assert [name for name, count in names.items() if count > 1] == []
