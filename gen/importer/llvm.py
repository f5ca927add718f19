"""LLVM's assembler and disassembler, asked many questions at a time."""

import functools
import os
import re
import subprocess
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, cast

from gen.layers import ROOT

Result = TypeVar("Result")


@dataclass(frozen=True)
class Assembled:
    size: int = 0  # 0 if it was refused
    word: int = 0
    text: str = ""  # as LLVM spells it, or why it was refused
    is_branch: bool = False

    def __bool__(self) -> bool:
        return self.size > 0


@dataclass(frozen=True)
class Described:
    size: int
    text: str
    written: tuple[str, ...]
    read: tuple[str, ...]
    hidden_writes: tuple[str, ...]
    hidden_reads: tuple[str, ...]
    flags: tuple[str, ...]


# Yields lines to assemble and is sent the answers, as often as it needs.
Inquiry = Generator[list[str], list[Assembled], Result]


def together(inquiries: Sequence[Inquiry[Result]]) -> Inquiry[list[Result]]:
    """Runs inquiries side by side, so that each round of their questions is one run of the assembler."""
    results: dict[int, Result] = {}
    replies: dict[int, list[Assembled] | None] = dict.fromkeys(range(len(inquiries)))
    while replies:
        asked = {}
        for index, reply in replies.items():
            try:
                asked[index] = next(inquiries[index]) if reply is None else inquiries[index].send(reply)
            except StopIteration as finished:
                results[index] = finished.value
        answers = iter((yield [line for lines in asked.values() for line in lines]) if asked else ())
        replies = {index: [next(answers) for _ in lines] for index, lines in asked.items()}
    return [results[index] for index in range(len(inquiries))]


@functools.cache
def configuration(*options: str) -> str:
    return subprocess.check_output([os.environ.get("LLVM_CONFIG", "llvm-config-22"), *options], text=True).strip()


@functools.cache
def _describer() -> Path:
    source = Path(__file__).with_name("describe.cpp")
    program = ROOT / "build" / f"describe-{configuration('--version')}"
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        program.parent.mkdir(exist_ok=True)
        # The shared library hides the map from pseudo opcodes to real ones.
        flags = configuration("--link-static", "--cxxflags", "--ldflags", "--libs", "amdgpudisassembler").split()
        flags += ["-std=c++23", "-O1", "-Wl,--gc-sections"]
        subprocess.run([os.environ.get("CXX", "c++"), source, "-o", program, *flags], check=True)
    return program


@functools.cache
def known_words() -> list[str]:
    """Every word in LLVM's library that may be a mnemonic or a named constant. LLVM has no call that lists them."""
    library = Path(configuration("--libfiles")).read_bytes()
    pattern = rb"(?<![\w.])(?:[sv]|ds|buffer|global|flat|scratch|tensor|cluster|HW_REG|MSG|UC_VERSION)_\w+"
    return sorted({word.decode() for word in re.findall(pattern, library)})


@dataclass(frozen=True)
class Llvm:
    chip: str
    wave: int
    halves: bool = False  # whether 16-bit registers are spelled with .l and .h

    @property
    def features(self) -> str:
        return f"+wavefrontsize{self.wave},{'+' if self.halves else '-'}real-true16"

    def run(self, text: str, *options: str) -> subprocess.CompletedProcess[bytes]:
        tool = str(Path(configuration("--bindir"), "llvm-mc"))
        command = [tool, "-triple=amdgcn-amd-amdhsa", f"-mcpu={self.chip}", f"-mattr={self.features}", *options]
        return subprocess.run(command, input=text.encode(), capture_output=True, check=False)

    def assemble(self, lines: Sequence[str]) -> list[Assembled]:
        distinct = list(dict.fromkeys(lines))
        done = self.run("".join(line + "\n.byte 0\n" for line in distinct), "-show-encoding")
        if done.returncode < 0:
            raise ChildProcessError(f"llvm-mc crashed: {done.stderr.decode()[-2000:]}")
        errors = re.findall(r"^<stdin>:(\d+):\d+: error: (.*)", done.stderr.decode(), re.MULTILINE)
        answers = {distinct[int(number) // 2]: Assembled(text=cause) for number, cause in errors}
        for line, listing in zip(distinct, done.stdout.decode().split("\t.byte\t0\n"), strict=False):
            if line not in answers:
                encoded = re.search(r"\t?(.*); encoding: \[(.*)\]", listing)
                if not encoded:
                    raise ChildProcessError(f"llvm-mc stopped at '{line}': {done.stderr.decode()[-500:]}")
                text, data = encoded.groups()
                code = bytes.fromhex(data.replace("A", "00").replace("0x", "").replace(",", ""))
                answers[line] = Assembled(len(code), int.from_bytes(code, "little"), text.strip(), "sopp_br" in listing)
        return [answers[line] for line in lines]

    def describe(self, codes: Iterable[bytes]) -> list[Described | None]:
        text = "".join(code.hex() + "\n" for code in codes)
        output = subprocess.check_output([_describer(), self.chip, self.features], input=text, text=True)
        rows = (line.split("\t") for line in output.splitlines())
        return [
            Described(int(row[0]), row[1], *(tuple(part.split()) for part in row[2:])) if row[0] else None
            for row in rows
        ]

    def answer(self, inquiries: Sequence[Inquiry[Result]]) -> list[Result]:
        joint = together(inquiries)
        try:
            lines = next(joint)
            while True:
                lines = joint.send(self.assemble(lines))
        except StopIteration as finished:
            return cast(list[Result], finished.value)
