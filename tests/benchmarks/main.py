"""Times every feature through C++, Python and the command, and prints Markdown tables. docs/benchmarks.md says how."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from trees import SHAPES, build, now, start, tool

import wavesmith

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[1] / "examples"))
from gemm import Gemm  # noqa: E402

NATIVE = Path(shutil.which("wavesmith")).resolve().with_name("benchmarks")
STAGES = "parse lower check reorder repair schedule verify report text code_object disassemble".split()  # noqa: SIM905
LARGE = 20_000
COMMAND_ROUNDS = 4


def table(title, columns, rows):
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|---{'|---:' * (len(columns) - 1)}|")
    for row in rows:
        cells = (f"{cell:,.{0 if cell >= 100 else 1}f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def output_of(*words, **options):
    return json.loads(subprocess.run(list(map(str, words)), check=True, stdout=subprocess.PIPE, **options).stdout)


def seconds(work, rounds=5):
    def once():
        before = now()
        work()
        return now() - before

    return min(once() for _ in range(rounds))


def process_seconds(words, accept):
    def work():
        done = subprocess.run(list(map(str, words)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        if done.returncode not in accept:
            sys.exit(f"{words} failed:\n{done.stderr.decode()[:1000]}")

    return seconds(work, rounds=2)


def instructions(path):
    return len(re.findall(r"^\s*[a-z]+_\w+(?:\s|$)", wavesmith.parse(path.read_text()).text(), flags=re.MULTILINE))


def write_kernel(path, kernel):
    """As a kernel writer would leave it: in plain order, with the waits that it needs."""
    program = wavesmith.lower(kernel, chip="gfx942")
    program.schedule(keep_order=True)
    path.write_text(program.text())
    return path


def write_synthetic(folder, count, shape):
    start([(9, 4, 2)])
    return write_kernel(folder / f"{count}-{shape}.s", build(count, shape))


def with_neutral_names(path):
    neutral = path.with_suffix(".neutral")
    neutral.write_text(path.read_text().replace("ds_read_", "ds_load_").replace("_load_dwordx4", "_load_b128"))
    return neutral


def inputs(options):
    sets = {
        "example": [write_kernel(options.scratch / "example.s", Gemm("gfx942").write())],
        "large": [write_synthetic(options.scratch, LARGE, "nested")],
    }
    return sets | ({options.kernels.name: sorted(options.kernels.rglob("*.s"))} if options.kernels else {})


def command_times(path, out):
    chip = re.search(r"amdhsa--(\w+)", path.read_text())[1]
    flags = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={chip}", "--amdhsa-code-object-version=4", "-filetype=obj"]
    calls = {
        "asm": ["asm", path, "-o", out / "k.hsaco"],
        "disasm": ["disasm", out / "k.hsaco"],
        "schedule": ["schedule", path, "-o", out / "k.s"],
        "schedule --keep-order": ["schedule", "--keep-order", path, "-o", out / "kept.s"],
        "check": ["check", path],
        "report": ["report", path],
        "diff": ["diff", path, out / "k.s"],
        "isa": ["isa"],
    }
    commands = {
        "llvm-mc": [tool("llvm-mc"), *flags, path, "-o", out / "k.o"],
        "ld.lld": [tool("ld.lld"), "-shared", out / "k.o", "-o", out / "linked"],
    } | {name: ["wavesmith", *call] for name, call in calls.items()}
    findings = ("check", "diff")
    return {name: process_seconds(words, accept=(0, int(name in findings))) for name, words in commands.items()}


def least_command_times(paths, out):
    """The rounds of one file lie far apart, so that a busy spell of the machine spoils only one."""
    rounds = [[command_times(path, out) for path in paths] for _ in range(COMMAND_ROUNDS)]
    return [{name: min(times[name] for times in file) for name in file[0]} for file in zip(*rounds, strict=True)]


def speed_up(times, name):
    return (times["llvm-mc"] + times["ld.lld"] * (name == "asm")) / times[name]


def command(options):
    columns, rows = ["Command"], {}
    for title, paths in inputs(options).items():
        columns += [f"{title} ({sum(map(instructions, paths)) // len(paths):,} instructions), ms", "LLVM / this"]
        columns += ["worst file"] * (len(paths) > 1)
        each = least_command_times(paths, options.scratch)
        mean = {name: 1e3 * sum(times[name] for times in each) / len(paths) for name in each[0]}
        for name, time in mean.items():
            ratios = [speed_up(mean, name), *([min(speed_up(times, name) for times in each)] * (len(each) > 1))]
            is_compared = name not in ("llvm-mc", "ld.lld", "isa")
            rows.setdefault(name, [f"`{name}`"]).extend([time, *(ratio if is_compared else "" for ratio in ratios)])
    table("The command, whole process", columns, rows.values())


def python_times(text):
    program = wavesmith.parse(text)
    parsing = seconds(lambda: wavesmith.parse(text))
    times = {name: seconds(getattr(program, name)) for name in ("check", "text", "code_object")}
    return times | {"parse": parsing, "schedule": seconds(lambda: wavesmith.parse(text).schedule()) - parsing}


def stages(options):
    columns, rows = ["Stage"], {stage: [stage] for stage in STAGES}
    for title, paths in inputs(options).items():
        columns += [f"{title}, C++", f"{title}, Python"]
        scale = 1e9 / sum(map(instructions, paths))
        python = [python_times(path.read_text()) for path in paths]
        for stage, row in rows.items():
            row.append(scale * sum(output_of(NATIVE, path, stage)["seconds"] for path in paths))
            row.append(scale * sum(times[stage] for times in python) if stage in python[0] else "")
    table("Stages, ns per instruction", columns, rows.values())

    line, calls = "v_fma_f32 v0, v1, s2, 1.0", range(10_000)
    code = wavesmith.encode(line, chip="gfx942")
    encoding = seconds(lambda: [wavesmith.encode(line, chip="gfx942") for _ in calls])
    decoding = seconds(lambda: [wavesmith.decode(code, chip="gfx942") for _ in calls])
    table("One instruction from Python, ns", ["`encode`", "`decode`"], [[encoding * 1e5, decoding * 1e5]])


def builder(options):
    rows = []
    for count in (200, 1000, LARGE, 1_000_000):
        writers = ("wavesmith", "asmjit-assembler", "asmjit-builder")
        ours, *theirs = (output_of(NATIVE, count, writer)["seconds"] * 1e9 / count for writer in writers)
        rows.append([f"{count:,}", ours, *theirs, *(ours / time for time in theirs)])
    columns = ["Instructions", "wavesmith", "asmjit Assembler", "asmjit Builder", "/ Assembler", "/ Builder"]
    table("Building and encoding with validation from C++, ns per instruction", columns, rows)


def trees(options):
    def figures(python, **how):
        found = {"import, and init of six chips, ms": output_of(python, HERE / "trees.py", "start", **how) * 1e3}
        for count in (400, LARGE):
            for step, cost in output_of(python, HERE / "trees.py", "steps", count, "nested", **how).items():
                if step != "bytes":
                    found[f"{step} ({count:,}), ns per instruction"] = cost * 1e9 / count
                elif count == LARGE:
                    found["bytes per instruction"] = cost / count
        return found

    columns, rows = ["Step", "wavesmith"], {name: [name, cost] for name, cost in figures(sys.executable).items()}
    if options.peer:
        columns += ["peer", "peer / wavesmith"]
        for name, cost in figures(options.peer, cwd=options.scratch, env=os.environ | {"PYTHONPATH": ""}).items():
            rows[name] += [cost, cost / rows[name][1]]
    table("The rocisa package", columns, rows.values())


def least_in_turns(commands):
    """Each command's least figures. They take turns, as a shared machine's speed can halve for seconds on end."""
    # Left alone, glibc would reuse the small run's buffers from round to round, and map the large run's anew.
    alike = os.environ | {"MALLOC_MMAP_THRESHOLD_": "131072"}
    turns = [[output_of(*words, env=alike) for words in commands] for _ in range(3)]
    return [{key: min(run[key] for run in runs) for key in runs[0]} for runs in zip(*turns, strict=True)]


def scaling(options):
    rows, sizes = {}, (100_000, 1_000_000)
    for shape in SHAPES:
        paths = [write_synthetic(options.scratch, size, shape) for size in sizes]
        runs = {stage: (stage, paths) for stage in STAGES}
        runs |= {"lower": ("lower", map(with_neutral_names, paths)), "lower, with nothing to do": runs["lower"]}
        for name, (stage, files) in runs.items():
            small, large = least_in_turns([(NATIVE, path, stage) for path in files])
            rows.setdefault(name, [name]).extend(large[key] / small[key] for key in ("seconds", "bytes"))
        small, large = least_in_turns([(sys.executable, HERE / "trees.py", "steps", size, shape) for size in sizes])
        for step in [step for step in small if step != "bytes"]:
            memory = large["bytes"] / small["bytes"] if step == "build" else ""
            rows.setdefault(f"Python {step}", [f"Python {step}"]).extend([large[step] / small[step], memory])
    columns = ["Stage", *(f"{shape}, {cost}" for shape in SHAPES.values() for cost in ("time", "memory"))]
    table("From 100,000 instructions to 1,000,000: times the cost", columns, rows.values())


def memory(options):
    resident = output_of(sys.executable, HERE / "trees.py", "flat-memory")
    columns = [f"after {int(count):,} kernels" for count in resident]
    table("Resident memory of one process, MB", columns, [[size / 1e6 for size in resident.values()]])


def main():
    parts = {part.__name__: part for part in (command, stages, builder, trees, scaling, memory)}
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--kernels", type=Path, help="a folder of .s files to measure too")
    parser.add_argument("--peer", type=os.path.abspath, help="a Python interpreter that has another rocisa")
    options = parser.parse_args()
    if options.kernels and not any(options.kernels.rglob("*.s")):
        parser.error(f"{options.kernels} holds no .s files")
    with tempfile.TemporaryDirectory() as folder:
        options.scratch = Path(folder)
        for name in options.only:
            parts[name](options)


if __name__ == "__main__":
    main()
