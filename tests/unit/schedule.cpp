#include "wavesmith/schedule.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "catch.hpp"
#include "wavesmith/lower.hpp"

namespace wavesmith {
namespace {

using Lines = std::vector<std::string>;

Program program_of(const Lines& lines, const std::string& chip) {
  std::string text;
  for (const std::string& line : lines) text += line + '\n';
  return parse(text, {.chip = chip});
}

Lines printed(const Program& program) {
  Lines lines;
  for (const Instruction& instruction : program.code) lines.push_back(program.print(instruction));
  return lines;
}

// The two lines from `first` on change places.
struct Swap {
  const char* why;
  const char* chip;
  Lines lines;
  size_t first = 0;
};

std::vector<Diagnostic> verify(const Swap& swap) {
  Lines swapped = swap.lines;
  std::swap(swapped[swap.first], swapped[swap.first + 1]);
  return verify(program_of(swap.lines, swap.chip), program_of(swapped, swap.chip));
}

}  // namespace

TEST_CASE("gfx1250 lowers a barrier to one signal and one wait, for all waves") {
  Program program = program_of({"s_barrier // mem(3)"}, "gfx1250");
  lower(program);
  CHECK(printed(program) == Lines{"s_barrier_signal -1", "s_barrier_wait -1"});
  for (const Instruction& half : program.code) {
    REQUIRE(program.note(half).tokens.size() == 1);
    CHECK(program.note(half).tokens[0].id == 3);
  }
}

TEST_CASE("reorder keeps each token's accesses on their side of its barrier") {
  // The matrix instructions use registers that the chip lacks, which reorder must tolerate.
  const auto wmma = [](int a, int b) {
    const auto range = [](int first) { return "v[" + std::to_string(first) + ":" + std::to_string(first + 7) + "]"; };
    return "v_wmma_f32_16x16x32_bf16 a[32:39], " + range(a) + ", " + range(b) + ", a[32:39]";
  };
  Program program = program_of({"ds_load_b128 v[0:3], v16 // mem(0)",               // 0
                                "tensor_load_to_lds s[24:27], s[28:35] // mem(2)",  // 1
                                "ds_load_b128 v[8:11], v24 // mem(2)",              // 2
                                "tensor_load_to_lds s[12:15], s[16:23] // mem(1)",  // 3
                                wmma(4, 4), wmma(12, 12),
                                "s_barrier_signal -1 // mem(2)",  // 6
                                "s_barrier_wait -1 // mem(2)",
                                "s_barrier_signal -1 // mem(0)",  // 8
                                "s_barrier_wait -1 // mem(0)",
                                "s_barrier_signal -1 // mem(1)",  // 10
                                "s_barrier_wait -1 // mem(1)", wmma(0, 8), wmma(8, 0), wmma(0, 0),
                                "ds_load_b128 v[12:15], v28 // mem(2)",             // 15
                                "tensor_load_to_lds s[36:39], s[40:47] // mem(2)",  // 16
                                "tensor_load_to_lds s[0:3], s[4:11] // mem(0)",     // 17
                                "ds_load_b128 v[4:7], v20 // mem(1)"},              // 18
                               "gfx1250");
  const Program original = program;
  const std::vector<uint32_t> origin = reorder(program);

  REQUIRE(program.code.size() == 19);
  CHECK_FALSE(std::is_sorted(origin.begin(), origin.end()));
  for (size_t place = 0; place < origin.size(); ++place) {
    CHECK(program.code[place].note == original.code[origin[place]].note);
  }
  const std::vector<std::vector<uint32_t>> chains = {
      {0, 8, 9, 17}, {3, 10, 11, 18}, {1, 6, 7, 15}, {2, 6, 7, 16}, {6, 7, 8, 9, 10, 11}};
  for (const auto& chain : chains) {
    std::vector<uint32_t> found;
    std::copy_if(origin.begin(), origin.end(), std::back_inserter(found),
                 [&](uint32_t index) { return std::count(chain.begin(), chain.end(), index) != 0; });
    CHECK(found == chain);
  }
  CHECK(verify(original, program).empty());
}

TEST_CASE("a stretch under a lane mask has only one legal order") {
  const Lines lines = {"s_mov_b32 exec_lo, 1", "v_mov_b32 v5, 1", "s_mov_b32 exec_lo, -1", "v_add_nc_u32 v6, v4, v4"};
  const Program original = program_of(lines, "gfx1250");
  Program program = original;
  CHECK(reorder(program) == std::vector<uint32_t>{0, 1, 2, 3});

  std::vector<size_t> order = {0, 1, 2, 3};
  while (std::next_permutation(order.begin(), order.end())) {
    for (size_t place = 0; place < order.size(); ++place) program.code[place] = original.code[order[place]];
    CHECK_FALSE(verify(original, program).empty());
  }
}

TEST_CASE("the verifier rejects an illegal swap of each kind") {
  const std::vector<Swap> swaps = {
      {"read after write", "gfx942", {"v_mov_b32 v0, 1", "v_mov_b32 v1, v0"}},
      {"write after read", "gfx942", {"v_mov_b32 v1, v0", "v_mov_b32 v0, 1"}},
      {"write after write", "gfx942", {"s_mov_b32 s0, 1", "s_mov_b32 s0, 2"}},
      {"part of a range", "gfx942", {"v_mov_b32 v3, 1", "ds_write_b128 v9, v[0:3]"}},
      {"accumulator", "gfx942", {"v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[2:3], 0", "v_accvgpr_read_b32 v9, a2"}},
      {"half a register", "gfx1100", {"ds_load_u16_d16_hi v0, v9", "v_mov_b32 v1, v0"}},
      {"second of a dual pair", "gfx1100", {"v_dual_mov_b32 v0, v4 :: v_dual_mov_b32 v1, v5", "v_mov_b32 v2, v1"}},
      {"SCC", "gfx942", {"s_add_u32 s0, s0, 1", "s_addc_u32 s1, s1, 0"}},
      {"VCC", "gfx942", {"v_cmp_eq_u32 vcc, v0, v1", "v_div_fmas_f32 v2, v3, v4, v5"}},
      {"EXEC", "gfx942", {"s_and_saveexec_b64 s[0:1], s[2:3]", "v_mov_b32 v0, 1"}},
      {"EXEC and memory", "gfx1100", {"v_cmpx_eq_u32 v0, v1", "ds_store_b32 v2, v3"}},
      {"M0", "gfx942", {"s_mov_b32 m0, s0", "buffer_load_dword v0, s[4:7], 0 offen lds"}},
      {"mode", "gfx942", {"s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 4), 3", "v_add_f32 v0, v1, v2"}},
      {"rounding", "gfx1100", {"s_round_mode 3", "v_add_f32 v0, v1, v2"}},
      {"priority", "gfx942", {"s_setprio 1", "v_mov_b32 v0, 1"}},
      {"program counter", "gfx942", {"s_getpc_b64 s[0:1]", "s_mov_b32 s9, 0", "s_add_u32 s0, s0, f@rel32@lo+8"}, 1},
      {"indexing", "gfx942", {"s_set_gpr_idx_on s0, gpr_idx(SRC0)", "v_mov_b32 v1, 0", "v_mov_b32 v2, v0"}, 1},
      {"label", "gfx942", {"v_mov_b32 v0, 1", "here:"}},
      {"directive", "gfx942", {"v_mov_b32 v0, 1", ".long 0"}},
      {"branch", "gfx942", {"v_mov_b32 v0, 1", "s_cbranch_scc0 out", "out:"}},
      {"fence", "gfx1250", {"global_wb scope:SCOPE_DEV", "global_store_b32 v0, v1, s[0:1]"}},
      {"LDS store and load", "gfx942", {"ds_write_b32 v0, v1", "ds_read_b32 v2, v3"}},
      {"global load and store", "gfx942", {"global_load_dword v2, v3, s[0:1]", "global_store_dword v0, v1, s[0:1]"}},
      {"store and scalar load", "gfx942", {"global_store_dword v0, v1, s[0:1]", "s_load_dword s4, s[2:3], 0"}},
      {"flat and LDS", "gfx942", {"flat_store_dword v[0:1], v2", "ds_read_b32 v3, v4"}},
      {"copy to LDS", "gfx950", {"buffer_load_dword v0, s[4:7], 0 offen lds", "ds_read_b32 v2, v3"}},
      {"one token", "gfx942", {"ds_write_b32 v0, v1 // mem(1)", "ds_read_b32 v2, v3 // mem(0, 1)"}},
      {"a token and none", "gfx942", {"ds_write_b32 v0, v1 // mem(1)", "ds_read_b32 v2, v3"}},
      {"barrier", "gfx942", {"ds_read_b32 v2, v3", "s_barrier"}},
      {"barrier and global", "gfx942", {"s_barrier // mem(0)", "global_load_dword v2, v3, s[0:1]"}},
      {"signal and wait", "gfx1250", {"s_barrier_wait -1 // mem(0)", "s_barrier_signal -1 // mem(1)"}},
      {"rotating buffers",
       "gfx942",
       {"ds_write_b32 v0, v1 // mem(0, 1@1)", "ds_read_b32 v2, v3 // mem(1)", "s_barrier // mem(0)"},
       1},
      {"operand reuse",
       "gfx1250",
       {"v_wmma_f32_16x16x32_f16 v[0:7], v[16:23], v[24:31], 0 matrix_a_reuse",
        "v_wmma_f32_16x16x32_f16 v[8:15], v[16:23], v[32:39], 0"}},
      {"register bank", "gfx1250", {"s_set_vgpr_msb 0x40", "v_mov_b32 v0, 1"}},
      {"a wait and its barrier", "gfx942", {"global_store_dword v0, v1, s[0:1]", "s_waitcnt vmcnt(0)", "s_barrier"}, 1},
      {"a wait and its access", "gfx942", {"global_store_dword v0, v1, s[0:1]", "s_waitcnt vmcnt(0)", "s_barrier"}},
      {"a wait and a conflict",
       "gfx942",
       {"global_store_dword v0, v1, s[0:1]", "s_waitcnt vmcnt(0)", "s_load_dword s4, s[2:3], 0"},
       1},
      {"a wait and the block's exit", "gfx942", {"ds_write_b32 v0, v1", "s_waitcnt lgkmcnt(0)", "next:"}, 1},
  };
  for (const Swap& swap : swaps) {
    INFO(swap.why);
    CHECK(verify(swap).size() == 1);
  }
}

TEST_CASE("the verifier rejects a flag that passes the data which was waited for") {
  const Lines given = {"global_store_dword v0, v1, s[0:1]", "s_waitcnt vmcnt(0)", "ds_write_b32 v2, v3"};
  CHECK(verify(program_of(given, "gfx942"), program_of({given[2], given[0], given[1]}, "gfx942")).size() == 1);
}

TEST_CASE("the verifier accepts swaps that change nothing") {
  const std::vector<Swap> swaps = {
      {"two readers", "gfx942", {"v_mov_b32 v1, v0", "v_mov_b32 v2, v0"}},
      {"two loads", "gfx942", {"ds_read_b32 v1, v0", "ds_read_b32 v2, v0 offset:4"}},
      {"two spaces", "gfx942", {"ds_write_b32 v0, v1", "global_load_dword v2, v3, s[0:1]"}},
      {"two tokens", "gfx942", {"ds_write_b32 v0, v1 // mem(1)", "ds_read_b32 v2, v3 // mem(0)"}},
      {"another's barrier", "gfx942", {"ds_read_b32 v2, v3 // mem(1)", "s_barrier // mem(0)"}},
      {"arithmetic and a barrier", "gfx942", {"v_mov_b32 v1, v0", "s_barrier"}},
      {"scalar work and EXEC", "gfx942", {"s_mov_b64 exec, 1", "s_mov_b32 s0, 1"}},
      {"a wait and arithmetic", "gfx942", {"ds_write_b32 v0, v1", "s_waitcnt lgkmcnt(0)", "v_mov_b32 v5, 1"}, 1},
  };
  for (const Swap& swap : swaps) {
    INFO(swap.why);
    CHECK(verify(swap).empty());
  }
}

TEST_CASE("the verifier notices an instruction that is lost, doubled or altered") {
  const Program original = program_of({"v_mov_b32 v0, 1", "v_mov_b32 v1, 2"}, "gfx942");
  const std::vector<Lines> mutants = {{"v_mov_b32 v0, 1"},
                                      {"v_mov_b32 v0, 1", "v_mov_b32 v1, 2", "v_mov_b32 v1, 2"},
                                      {"v_mov_b32 v0, 1", "v_mov_b32 v1, 3"}};
  for (const Lines& mutant : mutants) CHECK(verify(original, program_of(mutant, "gfx942")).size() == 1);
}

TEST_CASE("a schedule that fails leaves the program as it was") {
  Program program = program_of({"s_barrier", "v_mov_b32 s0, v1"}, "gfx1250");
  const Lines before = printed(program);
  CHECK_THROWS_AS(schedule(program), Error);
  CHECK(printed(program) == before);
}

TEST_CASE("a wait names just the counters that have a count") {
  for (size_t counter = 0; counter < kMaxCounters; ++counter) {
    for (unsigned count = 0; count <= Wait::kAny; ++count) {
      Wait wait;
      wait.counts[counter] = count;
      if (wait.counters() != (count == Wait::kAny ? 0 : 1U << counter)) FAIL(counter << ": " << count);
    }
  }
  Wait all;
  all.counts.fill(0);
  CHECK(all.counters() == UINT16_MAX);
}

}  // namespace wavesmith
