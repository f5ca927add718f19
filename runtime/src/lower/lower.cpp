#include "wavesmith/lower.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "encode/encoded.hpp"
#include "lower/live_flags.hpp"
#include "lower/rewrite.hpp"
#include "waits/facts.hpp"
#include "wavesmith/access.hpp"
#include "wavesmith/banks.hpp"
#include "wavesmith/flow.hpp"
#include "wavesmith/program.hpp"

namespace wavesmith {
namespace {

using lowering::Clobber;
using lowering::Flags;

Flags flags_of(Clobber clobber, const Target& target) {
  if (clobber == Clobber::Scc) return lowering::kSccFlag;
  return target.wave == 32 ? lowering::kVccLowFlag : lowering::kVccLowFlag | lowering::kVccHighFlag;
}

class ProgramLowering {
 public:
  explicit ProgramLowering(Program& program) : program_(program), target_(program.target()) {}

  void run() {
    const auto first = std::ranges::find_if_not(program_.code, [&](Instruction& each) { return is_valid(each); });
    if (first == program_.code.end()) return;
    out_.reserve(program_.code.size());
    out_.assign(program_.code.begin(), first);
    std::for_each(first, program_.code.end(), [&](Instruction& each) { add(each); });

    program_.code.swap(out_);
    if (faults_.empty() && !expansions_.empty()) check_expansions();
    if (faults_.empty()) return;
    program_.code.swap(out_);
    throw Error(std::move(faults_));
  }

 private:
  struct Expanded {
    const Instruction* given;
    size_t first_step;
    size_t last_step;
    Clobber clobbers;
  };

  bool is_valid(Instruction& entry) const {
    return !entry.is_machine() || is_encoded(target_, entry) ||
           (entry.opcode != 0 && !lowering::validate(target_, entry));
  }

  void add(Instruction& given) {
    if (is_valid(given)) return out_.push_back(given);
    const size_t first = out_.size();
    Clobber clobbered = Clobber::Nothing;
    if (lowering::foreign_wait(*target_.chip, given, 0)) {
      for (Instruction& part :
           wait_instructions(target_, lowering::foreign_wait(*target_.chip, given, used_counters()).value())) {
        out_.push_back(std::move(part));
      }
    } else if (auto [fault, clobbers] = lowering::rewrite(target_, given, out_); fault) {
      faults_.push_back(program_.diagnose(given, std::move(fault->message), fault->operand));
    } else {
      clobbered = clobbers;
    }
    if (out_.size() > first + 1) expansions_.push_back({&given, first, out_.size() - 1, clobbered});
    for (Instruction& part : std::span(out_).subspan(first)) part.note = given.note;
  }

  CounterSet used_counters() {
    if (used_) return *used_;
    CounterSet used = 0;
    std::vector<Instruction> parts;
    for (const Instruction& instruction : program_.code) {
      parts.clear();
      if (instruction.is_machine()) lowering::rewrite(target_, instruction, parts);
      for (const Instruction& part : parts) used |= memory_use(target_, part).counters;
    }
    return used_.emplace(used);
  }

  void check_expansions() {
    const Paths paths{Facts(program_)};
    std::vector<Flags> live;
    for (const Expanded& each : expansions_) {
      const auto refuse = [&](std::string_view why) {
        faults_.push_back(program_.diagnose(
            *each.given,
            fmt::format("cannot lower {} for {}: {}", name_of(each.given->mnemonic), target_.chip->name, why)));
      };
      if (paths.flow.pinned(each.first_step) || paths.flow.pinned(each.last_step))
        refuse("its parts would move code whose address is fixed by a number");
      if (each.clobbers == Clobber::Nothing) continue;
      if (live.empty()) live = lowering::live_flags(program_, paths);
      if ((live[each.last_step] & flags_of(each.clobbers, target_)) != 0)
        refuse(fmt::format("its parts overwrite {}, which a later instruction reads",
                           each.clobbers == Clobber::Scc ? "SCC" : "VCC"));
    }
  }

  Program& program_;
  const Target& target_;
  std::vector<Instruction> out_;
  std::vector<Diagnostic> faults_;
  std::vector<Expanded> expansions_;
  std::optional<CounterSet> used_;
};

}  // namespace

void lower(Program& program) {
  ProgramLowering(program).run();
  place_banks(program);
}

std::optional<OperandFault> lower(const Target& target, const Instruction& instruction, std::vector<Instruction>& out) {
  const auto wait = lowering::foreign_wait(*target.chip, instruction, static_cast<CounterSet>(~0U));
  if (!wait) return lowering::rewrite(target, instruction, out).fault;
  for (Instruction& part : wait_instructions(target, *wait)) out.push_back(std::move(part));
  return std::nullopt;
}

}  // namespace wavesmith
