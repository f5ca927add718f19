#include "wavesmith/program.hpp"

#include <random>

#include "catch.hpp"
#include "wavesmith/code_object.hpp"
#include "wavesmith/files.hpp"

using namespace wavesmith;

namespace {

Instruction nop(int64_t count) { return {find_mnemonic("s_nop"), {integer(count)}}; }

std::string_view view(const std::vector<std::byte>& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string language() { return read_file(WAVESMITH_TESTS_FOLDER "/kernels/language.s"); }

}  // namespace

TEST_CASE("comments follow their instructions through edits") {
  Program program =
      parse(".set a, 1\n// first\n  s_nop a+0 ; one\n/* second */\n  s_nop 2\n// third\n  s_nop 3 // three\n// end",
            {"gfx942"});
  std::swap(program.code[1], program.code[3]);
  program.code[1].operands[0] = integer(9);
  program.edit({false, false, true, false}, {{4, nop(5)}, {1, nop(6)}, {4, nop(7)}});
  CHECK(program.text() ==
        ".set a, 1\ns_nop 6\n/* second */\n// third\n  s_nop 9                                          // three\n"
        "// first\n  s_nop a+0 ; one\n  s_nop 5\n  s_nop 7\n// end\n");
}

TEST_CASE("a spelling does not cross an assignment") {
  Program program = parse(".set a, 1\ns_nop a\n.set a, 2\ns_nop a\n", {"gfx942"});
  std::swap(program.code[1], program.code[3]);
  CHECK(program.text() == ".set a, 1\ns_nop 2\n.set a, 2\ns_nop 1\n");
}

TEST_CASE("an instruction that a pass has changed is encoded again") {
  Program program = parse("s_nop 1\ns_nop 1\n", {"gfx942"});
  program.code[1].operands[0] = integer(2);
  CHECK(program.machine_code() == parse("s_nop 1\ns_nop 2\n", {"gfx942"}).machine_code());
}

TEST_CASE("a repeated line follows its symbols and macros") {
  const std::string padding(1000, '\n');
  const Program program = parse(padding +
                                    "a = 1\ns_nop a\na = 2\ns_nop a\n.if 0\ns_nop a\n.endif\n"
                                    "s_nop .amdgcn.next_free_sgpr\ns_mov_b32 s4, 0\ns_nop .amdgcn.next_free_sgpr\n"
                                    "s_nop 7\n.macro s_nop n\ns_sleep \\n\n.endm\ns_nop 7\n",
                                {"gfx942"});
  CHECK(disassemble(program.target(), program.machine_code()) ==
        "s_nop 1\ns_nop 2\ns_nop 0\ns_mov_b32 s4, 0\ns_nop 5\ns_nop 7\ns_sleep 7");
}

TEST_CASE("tokens are read from comments, and written to them") {
  Program program = parse("s_nop 0 // smem(9) mem(1, 2@1) mem(x)\n", {"gfx942"});
  const Note note = program.note(program.code[0]);
  CHECK(std::vector(note.tokens.begin(), note.tokens.end()) == std::vector<MemoryToken>{{1, 0}, {2, 1}});
  program.code.clear();
  Instruction added = nop(1);
  added.note = program.add_note({.spelling = "s_nop 0x1", .comment = "two\nlines", .tokens = note.tokens});
  program.add_comment("above\ns_endpgm");
  program.add(added);
  CHECK(program.text() == "// above\n// s_endpgm\ns_nop 0x1" + std::string(42, ' ') + "// two lines mem(1, 2@1)\n");
}

TEST_CASE("an added instruction's fault names its origin") {
  Program program(make_target("gfx942"));
  Instruction move{find_mnemonic("s_mov_b32"), {sgpr(0), vgpr(1)}};
  move.note = program.add_note({.comment = "why", .origin = "body/loop"});
  program.add(move);
  CHECK(program.diagnose(program.code[0], "no", 1).text() ==
        "body/loop: error: no\ns_mov_b32 s0, v1  // why\n              ^");
}

TEST_CASE("kernels gives the descriptor's and the metadata's figures") {
  const Program program = parse(language(), {"gfx906"});
  const Kernel kernel = program.kernels().at(0);
  CHECK(kernel.name == "first");
  CHECK(std::array{kernel.next_free_vgpr, kernel.next_free_sgpr, kernel.lds_bytes, kernel.max_workgroup_size} ==
        std::array{15U, 8U, 512U, 256U});
}

TEST_CASE("damaged text and damaged code objects are read or refused") {
  const Program program = parse(language(), {"gfx906"});
  const std::vector<std::string> samples{language(), std::string(view(program.code_object())),
                                         std::string(view(write_relocatable(assemble(program))))};
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 300; ++trial) {
    std::string input = samples[trial % samples.size()];
    for (int change = 0; change < 8; ++change)
      input[4 + random() % (input.size() - 4)] = input[random() % input.size()];
    try {
      const Object object = is_code_object(input) ? read_object(input, "")
                                                  : assemble(parse(input, {.chip = "gfx906", .reads_files = false}));
      CHECK(disassemble(object).starts_with(".amdgcn_target"));
    } catch (const Error&) {
      ++refused;
    }
  }
  CHECK((refused > 30 && refused < 270));
}

TEST_CASE("a line that cannot be read leaves no entry") {
  Program program(make_target("gfx942"));
  CHECK_THROWS_AS(program.append("s_nop 1\nv_mov_b32 v0, v[1:\ns_nop 2\n"), Error);
  CHECK(program.text() == "s_nop 1\ns_nop 2\n");
}

TEST_CASE("an instruction that is changed in place is encoded again, wherever it stands") {
  constexpr size_t kCount = 300;
  Program program(make_target("gfx942"));
  for (size_t i = 0; i < kCount; ++i) program.add(nop(0));
  const std::vector<std::byte> plain = program.machine_code();
  REQUIRE(plain.size() == 4 * kCount);
  for (size_t i = 0; i < kCount; ++i) {
    Program changed = program;
    changed.code[i].operands[0] = integer(7);
    std::vector<std::byte> expected = plain;
    expected[4 * i] = std::byte{7};
    REQUIRE(changed.machine_code() == expected);
  }
}
