"""Random programs with branches, loops and calls, against a machine that runs them with the slowest possible memory."""

import operator
import random

import pytest
from wait_text import counts_of, lines_of, registers_of

import wavesmith

MATRIX_STATES = 7  # after v_mfma_f32_16x16x16_f16 on gfx942


def random_program(rng):
    def work():
        a, b = rng.choices(range(1, 5), k=2)
        return rng.choice([
            f"global_load_dword v{a}, v0, s[0:1]",
            f"global_store_dword v0, v{a}, s[0:1]",
            f"ds_read_b32 v{a}, v0",
            f"v_add_f32 v{a}, v{b}, v{b}",
            f"v_add_f32 v{a}, v8, v{b}",
            "v_mfma_f32_16x16x16_f16 v[8:11], v[20:21], v[20:21], 0",
        ])  # fmt: skip

    lines = ['.amdgcn_target "amdgcn-amd-amdhsa--gfx942:xnack-"']
    for block in range(4):
        lines += [f"block{block}:", *(work() for _ in range(rng.randrange(5)))]
        lines += rng.choice([[], [f"s_cbranch_scc1 block{rng.randrange(4)}"], ["s_call_b64 s[30:31], function"]])
    return "\n".join(
        [*lines, "s_call_b64 s[30:31], function", "s_endpgm", "function:", work(), work(), "s_setpc_b64 s[30:31]"]
    )


def goes_wrong(lines):
    """Whether some path uses a register too early. Every state that the machine can reach is visited."""
    # A register in flight has its counter and the number of operations issued after it.
    states, seen = [(0, None, frozenset(), 0)], set()
    while states:
        if (state := states.pop()) in seen:
            continue
        seen.add(state)
        at, back, flying, matrix_left = state
        name, _, operands = lines[at].partition(" ")
        counter = {"global": "vmcnt", "ds": "lgkmcnt"}.get(name.split("_")[0])
        loaded = registers_of(operands.split(",")[0]) if "load" in name or "read" in name else set()
        used = registers_of(operands)
        if any(reg in used and not (reg in loaded and on == counter == "vmcnt") for reg, on, _ in flying):
            return True
        if matrix_left and name.startswith("v_add") and ("v", 8) in used:
            return True
        counts = counts_of(lines[at])
        flying = {(reg, on, min(age + (on == counter), 16)) for reg, on, age in flying if age < counts.get(on, 99)}
        flying = frozenset({one for one in flying if one[0] not in loaded} | {(reg, counter, 0) for reg in loaded})
        states_passed = int(operands) + 1 if name == "s_nop" else not name.endswith(":")
        matrix_left = MATRIX_STATES if "mfma" in name else max(0, matrix_left - states_passed)
        following = {"s_endpgm": [], "s_setpc_b64": [back], "s_call_b64": []}.get(name, [at + 1])
        if name in ("s_cbranch_scc1", "s_call_b64"):
            following.append(lines.index(operands.split()[-1] + ":"))
        states += [(to, at + 1 if "call" in name else back, flying, matrix_left) for to in following]
    return False


@pytest.mark.parametrize("seed", range(4))
def test_check_agrees_with_the_machine_and_repairs_hold(seed):
    rng = random.Random(seed)
    verdicts = set()
    for _ in range(40):
        text = random_program(rng)
        program = wavesmith.parse(text)
        program.schedule(keep_order=True)
        repaired = lines_of(program.text())
        assert not goes_wrong(repaired), text
        added = [at for at, line in enumerate(repaired) if line.startswith(("s_waitcnt", "s_nop"))]
        for removed in added:
            lines = repaired[:removed] + repaired[removed + 1 :]
            found = bool(wavesmith.parse("\n".join(lines), chip="gfx942:xnack-").check())
            assert found == goes_wrong(lines), "\n".join(lines)
            verdicts.add(found)
    assert True in verdicts


def test_a_wait_in_the_preload_prologue_takes_the_place_of_its_padding():
    text = """
        k: s_load_dword s2, s[0:1], 0
        s_mov_b32 s3, s2
        s_branch second
        .rept 60
        s_nop 0
        .endr
        second: s_endpgm
        .rodata
        .amdhsa_kernel k
        .amdhsa_next_free_vgpr 4
        .amdhsa_next_free_sgpr 8
        .amdhsa_accum_offset 4
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_user_sgpr_kernarg_preload_length 1
        .end_amdhsa_kernel
    """
    for keep_order in (True, False):
        program = wavesmith.parse(text, chip="gfx942")
        program.schedule(keep_order=keep_order)
        assert "s_waitcnt lgkmcnt(0)" in program.text()
        assert program.machine_code()[256:] == wavesmith.encode("s_endpgm", chip="gfx942")


def random_tests(rng):
    """Loads, waits and uses between forward branches on values that are made from s4."""
    lines = []
    for block in range(6):
        lines.append(f"block{block}:")
        lines += rng.choices(["global_load_dword v1, v0, s[0:1]", "s_waitcnt vmcnt(0)", "v_mov_b32 v2, v1"], k=2)
        tested = 4
        for name in rng.choices(["s_and_b32", "s_add_u32", "s_sub_i32"], k=rng.randrange(3)):
            source, tested = tested, rng.choice([4, 5, 5, 5, 5])
            lines.append(f"{name} s{tested}, s{source}, 1")
        lines.append(f"s_cmp_{rng.choice(['eq', 'lg'])}_u32 s{tested}, {rng.randrange(2)}")
        lines.append(f"s_cbranch_scc{rng.randrange(2)} block{rng.randint(block + 1, 6)}")
    return [*lines, "block6:", "v_mov_b32 v2, v1", "s_endpgm"]


def uses_early(lines, value):
    arithmetic = {"and": operator.and_, "add": operator.add, "sub": operator.sub}
    values, at, flying, holds = {"s4": value}, 0, False, False
    while at < len(lines):
        name, *operands = lines[at].replace(",", "").split()
        at += 1
        if name == "v_mov_b32" and flying:
            return True
        flying = "load" in name or (flying and name != "s_waitcnt")
        if name[2:5] in arithmetic:
            values[operands[0]] = arithmetic[name[2:5]](values[operands[1]], int(operands[2]))
        elif name.startswith("s_cmp"):
            holds = (values[operands[0]] == int(operands[1])) == ("eq" in name)
        elif name == f"s_cbranch_scc{int(holds)}":
            at = lines.index(operands[0] + ":")
    return False


def test_no_path_that_some_value_takes_is_ruled_out():
    rng = random.Random(0)
    faulty = 0
    for _ in range(1500):
        lines = random_tests(rng)
        program = wavesmith.parse("\n".join(lines), chip="gfx942:xnack-")
        program.schedule(keep_order=True)
        repaired = lines_of(program.text())
        faulty += any(uses_early(lines, value) for value in range(-4, 6))
        assert not any(uses_early(repaired, value) for value in range(-4, 6)), "\n".join(lines)
    assert faulty > 0


def test_a_load_is_followed_back_through_thousands_of_blocks():
    """The solver settles so large a loop in parts, and the instructions are too many to be remembered."""
    blocks = 5000
    lines = ["s_branch last", "block0:", "v_add_f32 v2, v1, v1"]
    for block in range(1, blocks):
        lines += [f"block{block}:", *(f"v_mov_b32 v3, {8 * block + i}" for i in range(8))]
        lines += [f"s_cbranch_scc1 block{block - 1}"]
    lines += ["last:", "global_load_dword v1, v0, s[0:1]", f"s_cbranch_scc1 block{blocks - 1}", "s_endpgm"]
    program = wavesmith.parse("\n".join(lines), chip="gfx942:xnack-")
    assert [(finding.line, finding.cause_line) for finding in program.check()] == [(3, len(lines) - 2)]
    program.schedule()
    assert lines_of(program.text())[2:4] == ["s_waitcnt vmcnt(0)", "v_add_f32 v2, v1, v1"]
