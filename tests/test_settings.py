"""No setting is dead: the code reads each one."""

import ast
import pkgutil
import re
from functools import cache
from importlib import import_module
from pathlib import Path

import ppiscale.settings
from ppiscale.settings.base import Settings
from ppiscale.settings.cazi import CaziSettings

SOURCE = Path(ppiscale.__file__).parent
PLAIN = {"settings", "_settings", "given", "self"}
STAND_INS = {"BackboneSettings": {"recipe"}, "SweepSettings": {"sweep", "Spec"}}  # what else holds their values


@cache
def groups():
    modules = pkgutil.iter_modules(ppiscale.settings.__path__, "ppiscale.settings.")
    found = {each for module in modules for each in vars(import_module(module.name)).values() if isinstance(each, type)}
    return [each for each in found if issubclass(each, Settings)]


@cache
def reads():
    """For each file: the names that it mentions, and the (holder, attribute) that it reads."""
    found = []
    for file in SOURCE.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(file.read_text())))
        names = {getattr(node, "id", None) or getattr(node, "name", None) for node in nodes}
        attributes = (node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load))
        pairs = {(ast.unparse(node.value).rpartition(".")[2], node.attr) for node in attributes}
        if "getattr" in names:
            pairs |= {("settings", node.value) for node in nodes if isinstance(node, ast.Constant)}
        pairs |= set(re.findall(r'(\w+)\.get\("(\w+)"', file.read_text()))
        found.append((names, pairs))
    return found


def is_read(group, name):
    """As `cazi.width` anywhere, or as `settings.width` in a file that names the group's class."""
    family = [each for each in groups() if issubclass(each, group)]
    others = STAND_INS.get(group.__name__, set())
    fields = (item for each in groups() for item in each.model_fields.items())
    anywhere = {key for key, field in fields if field.annotation in family} | others
    classes = {each.__name__ for each in family} | others
    return any(
        (holder, name) in pairs
        for names, pairs in reads()
        for holder in anywhere | (PLAIN if names & classes else set())
    )


def test_every_setting_is_read():
    declared = [(group, name) for group in groups() for name, _ in group.describe() if name in group.__annotations__]
    assert len(declared) > 100
    assert not [(group.__name__, name) for group, name in declared if not is_read(group, name)]


def test_the_same_name_in_another_group_does_not_count():
    assert is_read(CaziSettings, "width")
    assert not is_read(CaziSettings, "gate_width")
