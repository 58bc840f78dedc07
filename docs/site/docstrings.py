"""Shows the API reference what reading the source alone would miss."""

import inspect
import re
from typing import Any

import griffe

# The decorators that complete a docstring, or those of a class's methods, on import.
ASSEMBLING = {"described", "documented", "like"}


class ImportedDocstrings(griffe.Extension):
    def on_class(self, *, cls: griffe.Class, **_: Any) -> None:
        for member in list(cls.members.values()):
            if "lazy" in _decorators(member):
                attribute = griffe.Attribute(member.name, docstring=member.docstring)
                attribute.labels.add("property")
                cls.set_member(member.name, attribute)
            elif str(getattr(member, "value", "")).startswith("passed_on("):
                call = cls.modules_collection["oxcart.model.tree.Model"][member.name]
                signature = {"parameters": call.parameters, "returns": call.returns}
                cls.set_member(member.name, griffe.Function(member.name, **signature))
                _take_imported_docstring(cls[member.name])
        _take_imported_docstring(cls)

    def on_function(self, *, func: griffe.Function, **_: Any) -> None:
        if "lazy" not in _decorators(func):
            _take_imported_docstring(func)


def _decorators(item: object) -> set[str]:
    return {decorator.callable_path.split(".")[-1] for decorator in getattr(item, "decorators", ())}


def _take_imported_docstring(item: griffe.Object) -> None:
    if item.name.startswith("_") or not ASSEMBLING & (_decorators(item) | _decorators(item.parent)):
        return
    text = inspect.cleandoc(griffe.dynamic_import(item.path).__doc__ or "")
    if not text:
        return
    item.docstring = griffe.Docstring(text, parent=item, parser="numpy")
    # A type in words, such as "array-like", would otherwise be printed as a Python expression.
    types = dict(re.findall(r"^(\w+) : (.+?)(?:, default=.*)?$", text, re.MULTILINE))
    for section in item.docstring.parsed:
        if section.kind.value in ("parameters", "attributes"):
            for entry in section.value:
                entry.annotation = types.get(entry.name, entry.annotation)
