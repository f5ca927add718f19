// Reads and writes wait instructions.

#include <algorithm>

#include "waits/facts.hpp"
#include "wavesmith/encode.hpp"

namespace wavesmith {
namespace {

const WaitForm* form_of(const Target& target, const Instruction& instruction) {
  const Opcode& opcode = opcode_of(target, instruction);
  if (!opcode.is(Trait::wait)) return nullptr;
  for (const WaitForm& form : rules_of(*target.chip).waits) {
    if (target.chip->find(form.mnemonic) == instruction.opcode) return &form;
  }
  return nullptr;
}

// A form with an immediate is of use only if all its counters are wanted.
CounterSet counters_served(const WaitForm& form, CounterSet wanted) {
  CounterSet all = 0;
  for (const WaitForm::Field& field : form.fields()) all |= 1U << field.counter;
  return form.kind == WaitForm::Kind::Modifiers || (all & ~wanted) == 0 ? all & wanted : 0;
}

Instruction write_wait(const WaitForm& form, const Wait& wait) {
  Instruction instruction(form.mnemonic, {});
  if (form.kind == WaitForm::Kind::RegisterAndImmediate) instruction.operands.push_back(special(Special::null));
  int64_t immediate = 0;
  for (const auto& [counter, place] : form.fields()) {
    const uint8_t count = wait.counts.at(counter);
    if (form.kind != WaitForm::Kind::Modifiers) {
      immediate |= int64_t{count} << place;
    } else if (count != Wait::kAny) {
      instruction.operands.push_back(modifier(static_cast<Modifier>(place), count));
    }
  }
  if (form.kind != WaitForm::Kind::Modifiers) instruction.operands.push_back(integer(immediate));
  return instruction;
}

// A count that comes from a register or a label proves nothing.
bool is_constant(const Instruction& instruction) {
  return std::all_of(instruction.operands.begin(), instruction.operands.end(), [](const Operand& operand) {
    if (operand.kind == Operand::Kind::Special) return operand.value == static_cast<int64_t>(Special::null);
    return operand.kind == Operand::Kind::Integer || operand.kind == Operand::Kind::Modifier;
  });
}

}  // namespace

CounterSet Wait::counters() const {
  // Eight at a time: the top bit of each byte that is not kAny, and then those bits side by side.
  constexpr uint64_t kLow = 0x7f7f7f7f7f7f7f7f, kGather = 0x0002040810204081;
  const auto named = [](uint64_t word) { return ((((~word & kLow) + kLow) | ~word) & ~kLow) * kGather >> 56U; };
  const auto [low, high] = std::bit_cast<std::array<uint64_t, 2>>(counts);
  return named(low) | named(high) << 8U;
}

void Wait::tighten(const Wait& other) {
  for (size_t counter = 0; counter < kMaxCounters; ++counter)
    counts[counter] = std::min(counts[counter], other.counts[counter]);
}

Wait wait_of(const Target& target, const Instruction& instruction) {
  Wait wait;
  const WaitForm* form = form_of(target, instruction);
  if (form == nullptr || !is_constant(instruction)) return wait;
  const Rules& rules = rules_of(*target.chip);
  if (form->kind == WaitForm::Kind::Everything) std::fill_n(wait.counts.begin(), rules.counters.size(), 0);
  for (const auto& [counter, place] : form->fields()) {
    const uint8_t max = rules.counters[counter].max;
    const int64_t count = form->kind == WaitForm::Kind::Modifiers
                              ? field_value(target, instruction, static_cast<Modifier>(place)).value_or(max)
                              : immediate_of(instruction) >> place;
    // For an ALU counter, the largest count is the way to say "do not wait".
    if ((count & max) != max || !rules.counters[counter].alu) wait.counts.at(counter) = count & max;
  }
  return wait;
}

CounterSet named_counters(const Target& target, const Instruction& instruction, const Wait& wait) {
  CounterSet named = wait.counters();
  const WaitForm* form = form_of(target, instruction);
  if (form == nullptr || form->kind != WaitForm::Kind::Modifiers) return named;
  const bool is_number = !instruction.operands.empty() && instruction.operands[0].kind == Operand::Kind::Integer;
  for (const auto& [counter, place] : form->fields()) {
    const Counter& facts = rules_of(*target.chip).counters[counter];
    // A bare number does not show whether its largest count is meant, so it is taken to be.
    const bool is_written = (is_number && !facts.kept) || instruction.find(static_cast<Modifier>(place)) != nullptr;
    if (wait.counts.at(counter) == facts.max && !is_written) named &= ~(1U << counter);
  }
  return named;
}

std::vector<Instruction> wait_instructions(const Target& target, Wait wait) {
  std::vector<Instruction> instructions;
  const std::span<const WaitForm> forms = rules_of(*target.chip).waits;
  for (CounterSet left = wait.counters(); left != 0; left = wait.counters()) {
    // In the order of the counters, as a wait for memory may be what lets a count for the ALUs prove anything.
    const auto worth = [&](const WaitForm& form) {
      const CounterSet served = counters_served(form, left);
      return has_bit(served, std::countr_zero(left)) ? std::popcount(served) : 0;
    };
    const auto best = std::max_element(forms.begin(), forms.end(),
                                       [&](const WaitForm& a, const WaitForm& b) { return worth(a) < worth(b); });
    if (best == forms.end() || worth(*best) == 0) throw Error("the chip has no wait for a counter");
    resolve(target, instructions.emplace_back(write_wait(*best, wait)));
    for (const WaitForm::Field& field : best->fields()) wait.counts.at(field.counter) = Wait::kAny;
  }
  return instructions;
}

}  // namespace wavesmith
