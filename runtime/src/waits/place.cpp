// Turns needs into instructions.

#include <algorithm>

#include "waits/needs.hpp"
#include "waits/obligations.hpp"

namespace wavesmith {
namespace {

// Copies one of the instruction's sources onto itself, which changes nothing.
std::vector<Instruction> harmless_move(const Facts& facts, std::span<const BankSetting> banks, uint32_t index) {
  const Target& target = facts.program.target();
  const Operands& operands = facts.program.code[index].operands;
  const Operand source = vgpr(operands.size() > 1 && operands[1].kind == Operand::Kind::Vgpr ? operands[1].value : 0);
  Instruction move = instruction_with(target, Trait::vector_move, {source, source});
  const unsigned bank = banks.empty() ? 0 : banks[index].value;
  const unsigned level = (bank & 0x3fU) | (bank & 3U) << 6U;  // with dst in the bank of src0
  if (level == bank) return {move};
  return {instruction_with(target, Trait::set_bank, {integer(level | bank << 8U)}), move,
          instruction_with(target, Trait::set_bank, {integer(bank | level << 8U)})};
}

class Placer {
 public:
  Placer(Program& program, Analysis& analysis)
      : program_(program), analysis_(analysis), notes_(analysis.facts.rules.hazards.size()) {}

  // Whether a vector move was among the cures. It may open hazards of its own.
  bool place(std::span<const Need> counter_needs, std::span<const PlacedWait> waits, bool reordered = false) {
    for (const Need& need : counter_needs) point_for(need.before, need.cause);
    // After reordering the author's no-ops are gone, and they may have been for code in another file.
    const std::vector<Need> needs = find_hazard_needs(facts_, paths_, waits, reordered);
    auto wait = waits.begin();
    for (auto need = needs.begin(); wait != waits.end() || need != needs.end();) {
      const uint32_t before =
          std::min(wait != waits.end() ? wait->before : kNone, need != needs.end() ? need->before : kNone);
      const auto last = std::find_if(need, needs.end(), [&](const Need& other) { return other.before != before; });
      place_at(before, wait != waits.end() && wait->before == before ? wait++->wait : Wait(), {need, last});
      need = last;
    }
    if (insertions_.empty() && !reordered) return false;
    program_.edit(erased_, std::move(insertions_));
    analysis_.update();
    return has_moves_;
  }

 private:
  [[nodiscard]] const Prologue* prologue_at(uint32_t index) const {
    const std::span<const Prologue> all = paths_.flow.prologues();
    const auto found =
        std::partition_point(all.begin(), all.end(), [&](const Prologue& one) { return one.padding <= index; });
    return found != all.end() && found->begin <= index && found->padding != found->end ? &*found : nullptr;
  }

  uint32_t point_for(uint32_t before, uint32_t cause) const {
    return prologue_at(before) != nullptr ? before : insertion_point(facts_, paths_.flow, before, cause);
  }

  // Every cure is as long as a no-op, so a prologue keeps its size by giving one up.
  void make_room(uint32_t point) {
    const Prologue* prologue = prologue_at(point);
    if (prologue == nullptr) return;
    erased_.resize(program_.code.size());
    const auto end = erased_.begin() + prologue->end;
    const auto spare = std::find(erased_.begin() + prologue->padding, end, false);
    if (spare == end)
      throw Error({program_.diagnose(
          program_.code[point], "the 256 bytes before the second entry have no room for the waits that this needs")});
    *spare = true;
  }

  // A clause may hold nothing but its memory instructions. It is only a hint, so it gives way.
  void break_clause(uint32_t point) {
    constexpr uint32_t kLongestClause = 64;
    for (uint32_t index = point, members = 0; index-- > 0 && members < kLongestClause;) {
      const Behaviour& behaviour = facts_.behaviour(index);
      if (behaviour.is(Trait::clause) && members <= immediate_of(program_.code[index]) % kLongestClause) {
        erased_.resize(program_.code.size());
        erased_[index] = !paths_.flow.pinned(index);
      }
      if (behaviour.shape.spaces == 0 && !behaviour.is(Trait::set_bank)) return;
      ++members;
    }
  }

  void place_at(uint32_t before, Wait wait, std::span<const Need> needs) {
    uint32_t point = point_for(before, before);
    std::array<const Need*, 4> greatest = {};  // by Cure
    for (const Need& need : needs) {
      point = point_for(before, need.cause);
      wait.tighten(wait_for(facts_.rules, need));
      const Need*& best = greatest.at(static_cast<size_t>(facts_.rules.hazards[need.rule].cure));
      if (best == nullptr || need.count > best->count) best = &need;
    }
    break_clause(point);
    add(point, wait_instructions(program_.target(), wait), greatest[static_cast<size_t>(Cure::Wait)]);
    for (const Cure cure : {Cure::VectorMove, Cure::VectorNop, Cure::Nop}) {
      const Need* need = greatest.at(static_cast<size_t>(cure));
      if (need != nullptr) add(point, cure_of(facts_, analysis_.banks, *need), need);
    }
    has_moves_ |= greatest[static_cast<size_t>(Cure::VectorMove)] != nullptr;
  }

  // A hazard's cure names its rule in a comment.
  void add(uint32_t point, std::vector<Instruction> instructions, const Need* hazard) {
    if (hazard != nullptr) {
      uint32_t& note = notes_[hazard->rule];
      if (note == 0) note = program_.add_note({.comment = facts_.rules.hazards[hazard->rule].name});
      instructions.back().note = note;
    }
    for (Instruction& instruction : instructions) {
      make_room(point);
      insertions_.push_back({point, std::move(instruction)});
    }
  }

  Program& program_;
  Analysis& analysis_;
  const Facts& facts_ = analysis_.facts;
  const Paths& paths_ = analysis_.paths;
  std::vector<uint32_t> notes_;  // by hazard
  std::vector<Insertion> insertions_;
  std::vector<bool> erased_;
  bool has_moves_ = false;
};

}  // namespace

std::vector<Instruction> cure_of(const Facts& facts, std::span<const BankSetting> banks, const Need& need) {
  const Target& target = facts.program.target();
  const Cure cure = need.kind == Need::Kind::Hazard ? facts.rules.hazards[need.rule].cure : Cure::Wait;
  if (cure == Cure::Wait) return wait_instructions(target, wait_for(facts.rules, need));
  if (cure == Cure::VectorMove) return harmless_move(facts, banks, need.before);
  if (cure == Cure::VectorNop) return {need.count, instruction_with(target, Trait::vector_nop)};
  std::vector<Instruction> nops;
  for (unsigned left = need.count; left != 0; left -= std::min(left, kLongestNop)) {
    nops.push_back(instruction_with(target, Trait::nop, {integer(std::min(left, kLongestNop) - 1)}));
  }
  return nops;
}

uint32_t insertion_point(const Facts& facts, const ControlFlow& flow, uint32_t before, uint32_t cause) {
  const Program& program = facts.program;
  uint32_t point = before;
  // Only scalar arithmetic is passed on the way up to the read of the program counter, so counts stay right.
  while (flow.pinned(point) && !(facts.opcode(point).is(Trait::get_pc) && (point == 0 || !flow.pinned(point - 1)))) {
    if (point == 0 || !flow.pinned(point - 1) || point - 1 == cause || !facts.opcode(point - 1).is(Trait::salu)) {
      throw Error({program.diagnose(program.code[before],
                                    "this needs a wait or a no-op, but adding one would move code whose address is "
                                    "fixed by a number; `wavesmith check` shows what is missing")});
    }
    --point;
  }
  while (point > 0 && !flow.pinned(point - 1) &&
         (facts.opcode(point - 1).is(Trait::delay) || facts.opcode(point - 1).is(Trait::clause))) {
    --point;
  }
  return point;
}

void repair(Program& program) {
  Analysis analysis(program);
  repair(program, analysis);
}

void repair(Program& program, Analysis& analysis) {
  for (bool again = true; again;) {
    const std::vector<Need> needs = find_counter_needs(analysis.facts, analysis.paths).needs;
    again = Placer(program, analysis).place(needs, waits_for(analysis.facts.rules, needs));
  }
}

void place_waits(Program& program, const Obligations& obligations, std::span<const uint32_t> origin,
                 const AdjustWaits& adjust) {
  if (origin.size() != program.code.size()) throw Error("place_waits needs an origin for each entry of the code");
  Analysis analysis(program);
  place_waits(program, analysis, obligations, origin, adjust);
}

void place_waits(Program& program, Analysis& analysis, const Obligations& obligations, std::span<const uint32_t> origin,
                 const AdjustWaits& adjust) {
  ObligationKeeper keeper(analysis.facts, obligations, origin);
  const std::vector<Need> needs = find_counter_needs(analysis.facts, analysis.paths, &keeper).needs;
  std::vector<PlacedWait> waits = waits_for(analysis.facts.rules, needs);
  if (adjust) adjust(waits);
  if (Placer(program, analysis).place(needs, waits, true)) repair(program, analysis);
  if (needs_banks(program)) {
    place_banks(program);
    analysis.update();
  }
  place_hints(program, analysis, obligations.had_clauses);
}

}  // namespace wavesmith
