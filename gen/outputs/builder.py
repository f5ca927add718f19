"""The C++ builder: for each mnemonic, a method for each number of operands that some chip gives it."""

import functools
import re
from collections import defaultdict
from itertools import product
from typing import Any

from gen.database import Database
from gen.signatures import Signature, TakenOperand, signature

# The builder's classes of operand, and the databases' classes that each stands for.
CLASSES = {
    "Vector": {"vgpr", "agpr"},
    "Scalar": {"sgpr", "vcc", "m0", "exec", "exec_hi", "null", "value", "lds_direct"},
    "Constant": {"constant", "literal", "immediate"},
    "Label": set(),
    "Off": {"off"},
}

Parameters = tuple[tuple[str, frozenset[str]], ...]


def _classes(taken: TakenOperand) -> frozenset[str]:
    if taken.operand.type == "label":
        return frozenset({"Label"})
    return frozenset(name for name, members in CLASSES.items() if members & taken.accepts)


@functools.cache
def _parameter_lists(form: Signature) -> frozenset[Parameters]:
    """With and without each operand that may be left out. Counts may be given as modifiers instead."""
    choices = [
        [(taken.slot.name, _classes(taken)), *[None] * ("optional" in taken.accepts or taken.operand.type == "counts")]
        for taken in form.operands
    ]
    return frozenset(tuple(filter(None, chosen)) for chosen in product(*choices))


def _by_mnemonic(database: Database) -> dict[str, set[Parameters]]:
    found: dict[str, set[Parameters]] = defaultdict(set)
    # A line's classes hardly change in the chips that inherit it, so the newest of them speaks for all.
    newest = {id(row): (row, chip) for chip in database.chips for row in chip.instructions.values()}
    for row, chip in newest.values():
        lists = [_parameter_lists(signature(chip.formats[form.format], chip.rules, form)) for form in row.forms]
        for name in (row.entry.name, *row.aliases):
            found[name].update(*lists)
    for name in database.names("names") - set(found):
        # A wide access that lowering splits takes what its parts take.
        found[name] = found.get(re.sub(r"\d+$", "128", name), set())
    return found


def _overloads(lists: set[Parameters]) -> list[Parameters]:
    merged: dict[int, dict[str, frozenset[str]]] = {}
    for parameters in sorted(lists, key=lambda parameters: (len(parameters), [name for name, _ in parameters])):
        known = merged.setdefault(len(parameters), dict(parameters))
        for name, (_, classes) in zip(list(known), parameters, strict=True):
            known[name] |= classes
    return [tuple(parameters.items()) for parameters in merged.values()]


def contexts(database: Database) -> dict[str, dict[str, Any]]:
    types: dict[str, str] = {}

    @functools.cache
    def type_name(classes: frozenset[str]) -> str:
        ordered = [name for name in CLASSES if name in classes]
        name = "In" + "".join(ordered)
        types[name] = " | ".join("k" + each for each in ordered)
        return name

    methods = [
        (
            name,
            database.mnemonics[name],
            "".join(f"{type_name(classes)} {parameter}, " for parameter, classes in parameters),
            "".join(f", Operand({parameter})" for parameter, _ in parameters),
        )
        for name, lists in sorted(_by_mnemonic(database).items())
        for parameters in _overloads(lists)
    ]
    modifiers = {entry.name: entry.value for entry in database.entries("modifiers")}
    variables = {
        "methods": methods,
        "parameter_types": types,
        "modifiers": modifiers,
        "values": {name: value for facts in modifiers.values() for name, value in facts.get("names", {}).items()},
        "registers": sorted(database.names("registers")),
    }
    return {"wavesmith/builder.hpp": variables}
