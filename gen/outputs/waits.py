"""Counters, events and hazards as tables for runtime/src/waits/rules.hpp."""

from collections.abc import Sequence
from typing import Any

from gen.database import Chip, Database
from gen.layers import Entry

# The first three are in the order of their bits in rules.hpp.
FILES = ("vgpr", "agpr", "sgpr", "vcc", "exec", "m0", "scc", "lds")
ROLES = (
    "dst", "sdst", "src0", "src1", "src2", "src3", "src4", "addr", "data", "data1", "base", "offset", "imm", "hidden",
    "accumulator",
)  # fmt: skip
CONDITIONS = (
    "xnack", "wave64", "dpp", "copy", "gds", "fetches", "wide_data", "scalar_offset", "shifted_result", "byte_result",
    "zero_test", "m0_address",  "reads_scratch_base", "writes_scratch_base",
)  # fmt: skip
# The patterns that the runtime asks for by name, in the order of their fields in rules.hpp.
ASKED = (
    "scheduling_mode", "bank_register", "last_register_bug", "equal", "unequal", "sum", "difference",
    "integer_function", "indexed_sources", "indexed_result", "indexing_on", "indexing_off", "relative_jump",
    "wide_sum", "wide_difference", "scalar_move", "magnitude",
)  # fmt: skip
SELECTOR_KEYS = {"is": "traits", "not": "not_traits", "names": "names", "not_names": "not_names"}
ANY_REGISTER = dict.fromkeys(("reads", "writes"), " ".join(FILES[:-1]))
ROOM = {"counters": 16, "events": 32, "hazards": 64, "patterns": 128, "clocks": 4, "classes": 256}
NONE = 255


def position(word: str, known: Sequence[str], entry: Entry) -> int:
    if word not in known:
        raise entry.fault(f"'{word}' is not one of {', '.join(known)}")
    return known.index(word)


def mask(words: str, known: Sequence[str], entry: Entry) -> int:
    return sum({1 << position(word, known, entry) for word in words.split()})


def kinds(pattern: dict[str, Any], entry: Entry) -> int:
    return mask(pattern.get("reads", ""), FILES, entry) | mask(pattern.get("writes", ""), FILES, entry) << len(FILES)


def counters_of(chip: Chip) -> list[Entry]:
    """In the order of a CounterSet's bits. Waits for memory may spare those for the ALUs, so they come first."""
    return sorted(chip.section("counters").values(), key=lambda entry: entry.get("alu", False))


class Rules:
    """One chip's tables. Pattern 0 matches nothing."""

    def __init__(self, chip: Chip) -> None:
        self.chip = chip
        self.patterns: dict[tuple[frozenset[str], tuple[int, ...]], int] = {(frozenset(), (0,) * 6): 0}
        self.queues: list[str] = []
        self.clocks = {"instruction": self.named("instruction")}
        self.counters = counters_of(chip)
        self.counter_names = [entry.name for entry in self.counters]
        self.waits = [self.wait(entry) for entry in chip.section("waits").values() if chip.find(entry.name)]
        self.events = [self.event(entry) for entry in chip.section("events").values()]
        self.hazards = [self.hazard(entry) for entry in chip.section("hazards").values()]
        self.asked = [self.named(name) for name in ASKED]
        self.classes, self.class_of = self.classify()
        for name, room in ROOM.items():
            if len(getattr(self, name)) > room:
                raise chip.section("chip")["version"].fault(f"there is room for {room} {name}")

    def members(self, pattern: dict[str, Any], entry: Entry) -> frozenset[str]:
        return self.chip.select({SELECTOR_KEYS[k]: v for k, v in pattern.items() if k in SELECTOR_KEYS}, entry)

    def picks(self, pattern: dict[str, Any] | None, trait: str, entry: Entry) -> bool:
        """Whether a pattern matches a trait's instructions, whatever their operands."""
        if pattern is None or not pattern.keys() <= SELECTOR_KEYS.keys():
            return False
        return self.chip.trait(trait, entry) <= self.members(pattern, entry)

    def pattern(self, pattern: dict[str, Any] | None, entry: Entry) -> int:
        if pattern is None:
            return 0
        tests = (
            *(sum({1 << number for number in pattern.get(key, ())}) for key in ("ids", "bits")),
            mask(pattern.get("if", ""), CONDITIONS, entry),
            mask(pattern.get("unless", ""), CONDITIONS, entry),
            kinds(pattern, entry),
            mask(pattern.get("roles", ""), ROLES, entry) or 0xFFFF,
        )
        return self.patterns.setdefault((self.members(pattern, entry), tests), len(self.patterns))

    def named(self, name: str | None, asked_by: Entry | None = None) -> int:
        entry = self.chip.section("patterns").get(name or "")
        if name and asked_by and not entry:
            raise asked_by.fault(f"no pattern is named '{name}'")
        return self.pattern(entry.value, entry) if entry else 0

    def counter(self, name: str | None, entry: Entry) -> int:
        return position(name, self.counter_names, entry) if name else NONE

    def wait(self, entry: Entry) -> dict[str, Any]:
        modifiers = sorted(self.chip.database.names("modifiers"))
        fields = [(self.counter(k, entry), position(v, modifiers, entry)) for k, v in entry.get("fields", {}).items()]
        shifts = [(self.counter(name, entry), shift) for name, shift in entry.get("shifts", {}).items()]
        kind = "Everything" if entry.get("everything") else "Modifiers" if fields else "Immediate"
        return {
            "mnemonic": self.chip.database.mnemonic(entry.name, entry),
            "kind": "RegisterAndImmediate" if entry.get("register") else kind,
            "fields": fields + shifts,
        }

    def event(self, entry: Entry) -> dict[str, Any]:
        queue = entry.get("queue")
        if queue and queue not in self.queues:
            self.queues.append(queue)
        lists = {"blocks": [ANY_REGISTER], "may_block": [], "ended_by": []}
        return {
            "entry": entry,
            "counter": self.counter(entry["counter"], entry),
            "completed_by": self.counter(entry.get("completed_by"), entry),
            "queue": self.queues.index(queue) if queue else NONE,
            "holds": kinds(entry.get("holds", {}), entry),
            "after": self.named(entry.get("after"), entry),
            **{key: self.pattern(entry.get(key), entry) for key in ("raised_by", "overwritten_by")},
            **{key: [self.pattern(one, entry) for one in entry.get(key, usual)] for key, usual in lists.items()},
        }

    def clock(self, name: str, entry: Entry) -> int:
        self.clocks.setdefault(name, self.named(name, entry))
        return list(self.clocks).index(name)

    def hazard(self, entry: Entry) -> dict[str, Any]:
        distance = entry.get("distance", NONE)
        lengths = ("0", "2", "4", "8", "16", "32")
        clock = self.clock(entry.get("clock", "instruction"), entry)
        others = {self.clock(name, entry): ticks for name, ticks in entry.get("or_after", {}).items()}
        if (entry.get("cure") == "wait") != bool(entry.get("counters")):
            raise entry.fault("a wait is a cure only with counters, and the reverse")
        cure = entry.get("cure", "nop")
        ticking = self.chip.section("patterns")[entry.get("clock", "instruction")].value if distance != NONE else None
        if cure != "wait" and not any(self.picks(one, cure, entry) for one in (ticking, entry.get("ended_by"))):
            raise entry.fault("its cure neither ticks its clock nor ends it")
        return {
            "entry": entry,
            "distance": [distance.get(passes, 0) if isinstance(distance, dict) else distance for passes in lengths],
            "clock": clock,
            "or_after": [others.get(other, NONE) for other in range(ROOM["clocks"])],
            "counters": mask(entry.get("counters", ""), self.counter_names, entry),
            **{key: self.pattern(entry.get(key), entry) for key in ("first", "second", "through", "ended_by")},
        }

    def classify(self) -> tuple[list[tuple[int, int, int]], list[int]]:
        """Instructions that the same patterns pick, and of one length, share a class."""
        picked = dict.fromkeys(self.chip.instructions, 0)
        for (members, _), number in self.patterns.items():
            for name in members:
                picked[name] |= 1 << number
        passes: dict[str, tuple[int, int]] = {}
        for entry in self.chip.section("passes").values():
            length = (entry.get("eight_bit", entry["passes"]), entry["passes"])
            for name in self.chip.select(entry["match"], entry):
                passes[name] = max(passes.get(name, length), length)
        classes = {(0, 0, 0): 0}
        rows = [classes.setdefault((bits, *passes.get(name, (0, 0))), len(classes)) for name, bits in picked.items()]
        return list(classes), [0, *rows]


def contexts(database: Database) -> dict[str, dict[str, Any]]:
    return {"tables/waits.cpp": {"rules": [Rules(chip) for chip in database.chips]}}
