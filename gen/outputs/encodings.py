"""The descriptor tables that the encoder, the decoder, the parser and the printer all work from."""

import functools
import itertools
from typing import Any

from gen.database import Chip, Database
from gen.formats import CLASSES, FLAG_BITS, Bits, Format
from gen.layers import Section
from gen.signatures import Signature, TakenModifier, TakenOperand
from gen.tables import Pool, braces, camel
from gen.validate import checked_signatures

# In the order of the runtime's `Hidden` and `OperandRule`.
HIDDEN = ("exec", "scc", "vcc", "m0", "mode", "flat_scratch")
OPERAND_RULES = (
    "one_scalar_source",
    "m0_selects_lane",
    "whole_accumulator",
    "shares_source_bank",
    "scalar_low_dword",
    "undocumented",
)
_NO_BIT = 255
_ELEMENTS = {"-": "kMustBeZero", "_": "kMustBeZero"}
_IMMEDIATES = {"u": "Unsigned", "i": "Signed", "imm": "AnySign"}
_MAX_ROWS = 1 << 16


def _bit_set(words: Any, order: tuple[str, ...]) -> int:
    return sum(1 << order.index(word) for word in set(words))


@functools.cache
def _field(bits: Bits) -> str:
    """Runs of adjacent bits, none of which crosses from one dword to the next."""
    runs = itertools.groupby(enumerate(bits), key=lambda pair: (pair[1] - pair[0], pair[1] // 32))
    pieces = [[bit for _, bit in run] for _, run in runs]
    return braces(braces(braces(*(braces(piece[0], len(piece)) for piece in pieces))))


def _dwords(word: int) -> str:
    return braces(*(hex(word >> 32 * index & 0xFFFFFFFF) for index in range(4)))


def _type(taken: TakenOperand) -> str:
    parts = taken.operand.parts
    if taken.operand.type == "splat_f16":
        return "SplatF16"
    if parts["sign"]:
        return _IMMEDIATES[parts["sign"]]
    if parts["element"] in ("b16", "f16", "bf16") and parts["count"]:
        return "Packed" + camel(parts["element"])
    return "B32" if parts["bits"] else camel(parts["element"] or taken.operand.type)


@functools.cache
def _operand(taken: TakenOperand, count_bits: int) -> str:
    slot, facts = taken.slot, taken.slot.facts
    return braces(
        hex(_bit_set(taken.accepts, (*CLASSES, "rw", "partial", "optional"))),
        count_bits if "immediate" in taken.accepts else 0,
        _field(slot.field),
        f"Role::{camel(slot.role)}",
        f"Type::{_type(taken)}",
        f"Sizing::{camel(facts.get('sizing', 'fixed'))}",
        taken.operand.dwords,
        taken.operand.parts["width"] or (4 if taken.operand.type == "gpr_idx" else len(slot.field)),
        facts.get("shift", 0),
        "flip" in facts,
        facts.get("bank", _NO_BIT),
        *(slot.flag_bits.get(flag, _NO_BIT) for flag in FLAG_BITS),
    )


def _count_bits(chip: Chip, name: str) -> int:
    """The bits of a wait's immediate that its counters have. LLVM takes any 16, and the hardware ignores the rest."""
    wait = chip.section("waits").get(name)
    counters = chip.section("counters")
    shifts = wait.get("shifts", {}) if wait else {}
    return sum(((1 << counters[key]["bits"]) - 1) << shift for key, shift in shifts.items() if key in counters)


class Tables:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.formats: Pool[Format] = Pool()
        self.operands: Pool[str] = Pool()
        self.modifiers: Pool[str] = Pool()
        self.choices: Pool[str] = Pool()
        # Row 0 of these stands for an instruction that the chip lacks.
        self.signatures = Pool("{}")
        self.forms = Pool("{}")
        self.opcodes: Pool[str] = Pool()
        self.numbers: Pool[int] = Pool()
        self.specials: Pool[str] = Pool()
        self._signature_rows: dict[tuple[Signature, int], int] = {}

    def modifier(self, taken: TakenModifier, syntax: Section) -> str:
        facts = taken.slot.facts
        names = syntax[taken.slot.modifier].get("names", {})
        choices = [braces(names.get(key, key), code) for key, code in facts.get("values", {}).items()]
        elements = [_ELEMENTS.get(element, element) for element in taken.elements]
        return braces(
            f"Modifier::{taken.slot.modifier}",
            _field(taken.slot.field),
            facts.get("required", False),
            "needs" in facts,
            facts.get("length", 0),
            len(elements),
            braces(*elements),
            len(choices),
            self.choices.add(choices),
            facts.get("base", 0),
            *facts.get("range", (0, 1)),
        )

    def signature(self, signature: Signature, count_bits: int, chip: Chip) -> int:
        if (signature, count_bits) not in self._signature_rows:
            facts = signature.format.facts
            row = braces(
                _dwords(signature.word),
                self.formats.add([signature.format]),
                self.operands.add(_operand(taken, count_bits) for taken in signature.operands),
                self.modifiers.add(self.modifier(taken, chip.section("modifiers")) for taken in signature.modifiers),
                len(signature.operands),
                sum("optional" in taken.accepts for taken in signature.operands),
                len(signature.modifiers),
                any(taken.slot.facts.get("required") for taken in signature.modifiers),
                facts["size"],
                f"Suffix::{camel(facts.get('suffix', 'none'))}",
                f"PairHalf::{camel(facts.get('dual', 'none'))}",
                _field(signature.format.opcode),
            )
            self._signature_rows[signature, count_bits] = self.signatures.add([row])
        return self._signature_rows[signature, count_bits]

    def bit_sets(self, chip: Chip, members: list[frozenset[str]]) -> dict[str, int]:
        found = dict.fromkeys(chip.instructions, 0)
        for bit, names in enumerate(members):
            for name in names:
                found[name] |= 1 << bit
        return found

    def operand_rules(self, chip: Chip) -> dict[str, int]:
        section = chip.section("operand_rules")
        for entry in section.values():
            if entry.name not in OPERAND_RULES:
                raise entry.fault(f"the encoder's rules are {', '.join(OPERAND_RULES)}")
        entries = map(section.get, OPERAND_RULES)
        return self.bit_sets(chip, [chip.select(e["match"], e) if e else frozenset() for e in entries])

    def special_registers(self, chip: Chip) -> int:
        rows = []
        for entry in map(chip.section("registers").get, sorted(self.database.names("registers"))):
            if not entry:
                rows.append("{}")
                continue
            location = f"k{camel(entry['location'])}" if "location" in entry.value else "kLocations"
            upper = " + 1" * (entry.name.endswith("_hi") and "location" in entry.value)
            rows.append(
                braces(f"k{camel(entry['class'])}Class", entry["code"], entry.get("dwords", 0), location + upper)
            )
        return self.specials.add(rows)

    def chip(self, chip: Chip) -> dict[str, Any]:
        version = chip.section("chip")["version"]
        traits = self.bit_sets(chip, [chip.trait(name, version) for name in sorted(self.database.names("traits"))])
        rules = self.operand_rules(chip)
        opcodes, decoding = ["{}"], []
        for name, signatures in checked_signatures(chip).items():
            row, mnemonic = chip.instructions[name], f"Mnemonic{{{self.database.mnemonics[name]}}}"
            count_bits = _count_bits(chip, name)
            first = self.forms.add(
                f"{{{self.signature(signature, count_bits, chip)}, {form.opcode}, {mnemonic}, "
                f"{form.wave or signature.format.facts.get('wave', 0)}, {rules[name]}, "
                f"{_bit_set(row.reads + form.reads, HIDDEN)}}}"
                for form, signature in zip(row.forms, signatures, strict=True)
            )
            hidden = _bit_set(row.reads, HIDDEN), _bit_set(row.writes, HIDDEN)
            opcodes.append(braces(hex(traits[name]), mnemonic, first, len(signatures), *hidden))
            for index, (form, signature) in enumerate(zip(row.forms, signatures, strict=True), first):
                decoding.append((self.formats.add([signature.format]), form.opcode, index))
        if len(self.forms.items) > _MAX_ROWS:
            raise version.fault(f"the chips together have over {_MAX_ROWS} distinct forms")
        rows = {name: row for row, name in enumerate(chip.instructions, 1)}
        lookup = [0, *(rows.get(name) or rows.get(chip.aliases.get(name, ""), 0) for name in self.database.mnemonics)]
        # The longest first: one may start with what is also an instruction by itself.
        formats = sorted({format_ for format_, _, _ in decoding}, key=lambda i: (-self.formats.items[i].size, i))
        constants = chip.section("constants")
        values = [
            constants[name].value + 1 if name in constants else 0 for name in sorted(self.database.names("constants"))
        ]
        return {
            "chip": chip,
            "opcodes": (self.opcodes.add(opcodes), len(opcodes)),
            "lookup": self.numbers.add(lookup),
            "decoding": (self.numbers.add(index for _, _, index in sorted(decoding)), len(decoding)),
            "formats": (self.numbers.add(formats), len(formats)),
            "constants": self.numbers.add(values),
            "specials": self.special_registers(chip),
            "message_bits": 8 if any(name.startswith("MSG_") and e.value > 15 for name, e in constants.items()) else 4,
        }


def contexts(database: Database) -> dict[str, dict[str, Any]]:
    tables = Tables(database)
    rows = [tables.chip(chip) for chip in database.chips]
    formats = [
        braces(f'"{each.name}"sv', _dwords(each.match_mask), _dwords(each.word & each.match_mask), _field(each.opcode))
        for each in tables.formats.items
    ]
    variables = {"tables": tables, "rows": rows, "formats": formats, "fingerprint": database.fingerprint}
    return {"tables/encodings.cpp": variables, "tables/fingerprint.cpp": variables}
