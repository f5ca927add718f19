// The C++ side of ./run bench. It prints CPU seconds and peak bytes as JSON.
//
//   benchmarks FILE.s STAGE     one stage of the runtime, on that file
//   benchmarks COUNT WRITER     so many instructions, written and encoded with validation
#include <asmjit/x86.h>
#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <functional>
#include <map>

#include "wavesmith/builder.hpp"
#include "wavesmith/check.hpp"
#include "wavesmith/code_object.hpp"
#include "wavesmith/files.hpp"
#include "wavesmith/lower.hpp"
#include "wavesmith/report.hpp"
#include "wavesmith/schedule.hpp"

namespace {

using namespace wavesmith;

constexpr int kGroup = 8;  // instructions in each writer's loop
constexpr int kLeastRounds = 4;

double now() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

// getrusage() would count the memory of the process that started this one.
size_t peak_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  size_t kilobytes = 0;
  status >> kilobytes;
  return kilobytes * 1024;
}

void measure(const std::function<void()>& work, const std::function<void()>& prepare) {
  double best = 1e9;
  size_t bytes = 0;
  // In a virtual machine, the first rounds may also pay for the host's pages.
  int rounds = 0;
  for (const double start = now(); ++rounds <= kLeastRounds || now() - start < 0.3;) {
    prepare();
    const double before = now();
    work();
    best = std::min(best, now() - before);
    if (bytes == 0) bytes = peak_bytes();
  }
  fmt::print("{{\"seconds\": {}, \"bytes\": {}}}\n", best, bytes);
}

// Both writers make the same mix: two loads, three vector and two scalar operations, and a store.
void write_with_wavesmith(int count) {
  Builder k("kernel", make_target("gfx942"), 256);
  const Vector v = k.vgprs(64);
  const Scalar s = k.sgprs(16);
  for (int i = 0; i < count / kGroup; ++i) {
    const int r = i % 8 * 4, offset = i % 64 * 16;
    k.global_load_dwordx4(v.slice(r, 4), v[60], s.slice(0, 2), {mod::offset(offset)});
    k.ds_read_b64(v.slice(32 + r / 2, 2), v[61], {mod::offset(offset)});
    k.v_add_f32(v[r], v[r + 1], v[r + 2]);
    k.v_fma_f32(v[r + 1], v[r], v[r + 3], v[r + 1]);
    k.v_and_b32(v[62], 1000 + offset, v[r]);
    k.s_add_u32(s[4], s[4], offset);
    k.s_cmp_lt_u32(s[4], s[5]);
    k.ds_write_b32(v[61], v[r + 1], {mod::offset(offset)});
  }
  if (std::move(k).finish().machine_code().empty()) throw Error("wavesmith made no code");
}

template <class Emitter>
void write_with_asmjit(int count) {
  namespace x86 = asmjit::x86;
  asmjit::CodeHolder code;
  code.init(asmjit::Environment(asmjit::Arch::kX64));
  Emitter k(&code);
  k.addDiagnosticOptions(asmjit::DiagnosticOptions::kValidateAssembler);
  asmjit::Error failed = 0;
  for (int i = 0; i < count / kGroup; ++i) {
    const int r = i % 4 * 4, offset = i % 64 * 16;
    failed |= k.vmovups(x86::ymm(r), x86::ptr(x86::rsi, x86::rcx, 0, offset));
    failed |= k.vmovq(x86::xmm(r + 2), x86::ptr(x86::rsp, offset));
    failed |= k.vaddps(x86::ymm(r), x86::ymm(r + 1), x86::ymm(r + 2));
    failed |= k.vfmadd231ps(x86::ymm(r + 1), x86::ymm(r), x86::ymm(r + 3));
    failed |= k.vpslld(x86::ymm(15), x86::ymm(r), i % 32);
    failed |= k.add(x86::eax, offset);
    failed |= k.cmp(x86::eax, x86::edx);
    failed |= k.vmovd(x86::ptr(x86::rsp, offset), x86::xmm(r + 1));
  }
  if ((failed | k.finalize()) != 0 || code.codeSize() == 0) throw Error("asmjit made no code");
}

void measure_stage(const std::string& path, const std::string& stage) {
  const std::string text = read_file(path);
  const Program original = parse(text);
  Program program = original;
  const Object object = stage == "disassemble" ? assemble(original) : Object{};
  const std::map<std::string, std::function<void()>> stages = {
      {"parse", [&] { parse(text); }},
      {"lower", [&] { lower(program); }},
      {"check", [&] { check(program); }},
      {"reorder", [&] { reorder(program); }},
      {"repair", [&] { schedule(program, {.keep_order = true}); }},
      {"schedule", [&] { schedule(program); }},
      {"verify", [&] { verify(original, program); }},
      {"report", [&] { report(program); }},
      {"text", [&] { (void)program.text(); }},
      {"code_object", [&] { (void)program.code_object(); }},
      {"disassemble", [&] { disassemble(object); }},
  };
  measure(stages.at(stage), [&] { program = original; });
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw Error("usage: benchmarks FILE.s STAGE | COUNT WRITER");
  const std::map<std::string, void (*)(int)> writers = {
      {"wavesmith", write_with_wavesmith},
      {"asmjit-assembler", write_with_asmjit<asmjit::x86::Assembler>},
      {"asmjit-builder", write_with_asmjit<asmjit::x86::Builder>},
  };
  if (const auto writer = writers.find(argv[2]); writer != writers.end()) {
    measure([&] { writer->second(std::stoi(argv[1])); }, [] {});
  } else {
    measure_stage(argv[1], argv[2]);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
