"""Times whichever rocisa this interpreter has, and prints JSON. It keeps to what every release of rocisa offers.

usage: trees.py start | steps COUNT SHAPE | flat-memory
"""

import copy
import gc
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIX_CHIPS = [(9, 0, 10), (9, 4, 2), (9, 5, 0), (11, 0, 0), (12, 0, 0), (12, 0, 1)]
GROUP = 8  # instructions in the loop of build()
SHAPES = {"flat": "one block", "nested": "many blocks", "branching": "many branches"}
SYMBOLS = 5  # the first items of its body, which older releases cannot copy


def tool(name):
    return shutil.which(name, path=os.environ.get("LLVM_BIN", "")) or shutil.which(f"{name}-22")


def now():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def memory(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def build(count, shape):
    """A kernel in TensileLite's manner: named registers, keyword arguments, a comment on most lines."""
    from rocisa import instruction as op
    from rocisa.code import KernelBody, Label, Module, RegSet, SignatureBase
    from rocisa.container import DSModifiers, MUBUFModifiers, accvgpr, sgpr, vgpr
    from rocisa.enum import InstType, SignatureValueKind

    body = part = Module("body")
    for kind, name, first in (("v", "Valu", 8), ("v", "Load", 40), ("v", "Addr", 72), ("s", "Srd", 8), ("s", "K", 12)):
        body.add(RegSet(kind, f"{kind}gpr{name}", first))
    for i in range(count // GROUP):
        if shape != "flat" and i % 4 == 0:
            part = body.add(Module("part"))
            part.add(Label(f"part{i}", ""))
        valu, load, offset = f"Valu+{i % 8 * 4}", f"Load+{i % 8 * 4}", i % 509 * 8
        mubuf = MUBUFModifiers(offen=True, offset12=offset)
        part.add(op.BufferLoadB128(vgpr(load, 4), vgpr("Addr"), sgpr("Srd", 4), 0, mubuf, comment="global read"))
        part.add(op.DSLoadB64(dst=vgpr(valu, 2), src=vgpr("Addr+1"), ds=DSModifiers(offset=offset), comment="read"))
        total, types = accvgpr(i % 16 * 4, 4), (InstType.INST_F16, InstType.INST_F32)
        part.add(op.MFMAInstruction(*types, [16, 16, 16, 1], False, total, vgpr(valu, 2), vgpr(4, 2), total))
        part.add(op.VAddF32(dst=vgpr(1), src0=vgpr(2), src1=vgpr(load), comment="accumulate"))
        part.add(op.VMovB32(dst=vgpr(2), src=i))
        part.add(op.VLShiftLeftB32(dst=vgpr(3), shiftHex=2, src=vgpr("Addr"), comment="in bytes"))
        part.add(op.SAddU32(dst=sgpr("Srd"), src0=sgpr("Srd"), src1=sgpr("K"), comment="advance"))
        part.add(op.SCmpEQU32(src0=sgpr("K"), src1=0, comment="done?"))
        if shape == "branching" and i % 4 == 3:
            # Every other block is a loop, and the rest may skip the loop that follows.
            target = i - 3 if i % 8 == 7 or i + 5 >= count // GROUP else i + 5
            part.add(op.SCBranchSCC1(labelName=Label(f"part{target}", "").getLabelName()))
    body.add(op.SEndpgm())
    signature = SignatureBase("kernel", 1, "4", 4096, (1, 1, 0), 0, 256)
    signature.addArg("count", SignatureValueKind.SIG_VALUE, "u32")
    kernel = KernelBody("kernel")
    kernel.addSignature(signature)
    kernel.addBody(body)
    kernel.setGprs(80, 64, 16)
    return kernel


def start(versions):
    clang, before = tool("clang"), now()
    import rocisa

    isa = rocisa.rocIsa.getInstance()
    for version in versions:
        isa.init(version, clang, False)
    seconds = now() - before
    isa.setKernel((9, 4, 2), 64)
    return rocisa, seconds


def code_object(kernel):
    if wavesmith := sys.modules.get("wavesmith"):
        return wavesmith.lower(kernel, chip="gfx942").code_object()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.s").write_text(str(kernel))
        flags = ["-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "--amdhsa-code-object-version=4", "-filetype=obj"]
        subprocess.run([tool("llvm-mc"), *flags, "k.s", "-o", "k.o"], cwd=folder, check=True)
        subprocess.run([tool("ld.lld"), "-shared", "k.o", "-o", "k.hsaco"], cwd=folder, check=True)
        return Path(folder, "k.hsaco").read_bytes()


def steps(count, shape):
    rocisa, _ = start([(9, 4, 2)])
    options = rocisa.asmpass.rocIsaPassOption()
    options.getCycles = False
    build(GROUP, shape)
    gc.collect()
    before = memory("VmRSS")
    held = [build(count, shape)]
    results = {"bytes": memory("VmRSS") - before}
    work = {
        "count": lambda: rocisa.countGlobalRead(held[0].body),
        "deepcopy": lambda: [copy.deepcopy(item) for item in held[0].body.items()[SYMBOLS:]],
        "rocIsaPass": lambda: rocisa.asmpass.rocIsaPass(held[0], options),
        "str": lambda: str(held[0]),
        "tree to code object": lambda: code_object(held[0]),
        "free": held.clear,
        "build": lambda: held.append(build(count, shape)),
    }
    for _ in range(max(3, min(7, 300_000 // count))):
        for name, step in work.items():
            before = now()
            step()
            results[name] = min(results.get(name, 1e9), now() - before)
    return results


def flat_memory():
    import wavesmith

    start([(9, 4, 2)])
    resident = {}
    for number in range(1, 10_001):
        kernel = build(64 + number % 64, "nested")
        for program in (wavesmith.parse(str(kernel)), wavesmith.lower(kernel, chip="gfx942")):
            program.schedule()
            program.check(), program.text(), program.code_object()
        if number in (1000, 10_000):
            resident[number] = memory("VmRSS")
    return resident


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["start"]:
            print(json.dumps(start(SIX_CHIPS)[1]))
        case ["steps", count, shape]:
            print(json.dumps(steps(int(count), shape)))
        case ["flat-memory"]:
            print(json.dumps(flat_memory()))
        case _:
            sys.exit(__doc__)
