// An instruction's flat list of operands, seen through its form.
#pragma once

#include <span>

#include "isa/encodings.hpp"

namespace wavesmith {

// A whole instruction, or one half of a dual-issue pair.
struct Part {
  std::span<const Operand> operands;
  std::span<const Operand> modifiers;

  // The part that starts at `first`.
  Part(const Operand* first, const Operand* last) {
    const Operand* at = first;
    while (at != last && at->kind < Operand::Kind::Modifier) ++at;
    operands = {first, at};
    while (at != last && at->kind != Operand::Kind::Dual) ++at;
    modifiers = {operands.data() + operands.size(), at};
  }
  explicit Part(const Instruction& instruction) : Part(instruction.operands.begin(), instruction.operands.end()) {}

  [[nodiscard]] const Operand* end() const { return modifiers.data() + modifiers.size(); }

  [[nodiscard]] int64_t value_of(Modifier name, int64_t otherwise = 0) const {
    for (const Operand& given : modifiers) {
      if (given.modifier == name) return given.value;
    }
    return otherwise;
  }

  // Calls visit(spec, operand) until it returns false. The operand is null where it was left out: optional operands
  // are left out all together.
  template <typename Visit>
  bool bind(const Signature& signature, Visit visit) const {
    const uint32_t optional = operands.size() < signature.operand_count ? uint32_t{kOptional} : 0;
    const Operand* next = operands.data();
    for (const OperandSpec& spec : signature.operands()) {
      const bool left_out = spec.takes(optional) || next == modifiers.data();
      if (!(left_out ? visit(spec, nullptr) : visit(spec, next++))) return false;
    }
    return true;
  }

  // The operand with a role; null if there is none.
  [[nodiscard]] const Operand* find(const Signature& signature, Role role) const {
    const Operand* found = nullptr;
    bind(signature, [&](const OperandSpec& spec, const Operand* operand) {
      if (spec.role == role) found = operand;
      return spec.role != role;
    });
    return found;
  }
};

// The form of a pair's second half that goes with the first half's; null if there is none.
inline const Form* partner_form(const Chip& chip, const Form& first, const Operand& dual) {
  for (const Form& form : forms_of(chip.opcodes[chip.find(static_cast<Mnemonic>(dual.value))])) {
    if (form.signature().half == PairHalf::Y && form.signature().size == first.signature().size) return &form;
  }
  return nullptr;
}

// Calls visit(form, part) for a resolved instruction, and again for the second half of a pair.
template <typename Visit>
void for_each_part(const Chip& chip, const Instruction& instruction, Visit visit) {
  const Part first(instruction);
  visit(kForms[instruction.form], first);
  if (first.end() == instruction.operands.end()) return;
  const Form* second = partner_form(chip, kForms[instruction.form], *first.end());
  visit(second != nullptr ? *second : kForms[0], Part(first.end() + 1, instruction.operands.end()));
}

// How many registers an operand must have, given the rest of its instruction.
unsigned dependent_width(const Signature& signature, const OperandSpec& spec, const Part& part);

inline unsigned width_of(const Target& target, const Signature& signature, const OperandSpec& spec, const Part& part) {
  if (spec.fixed_width != 0) return spec.fixed_width;
  return spec.type == Type::Mask ? target.wave / 32U : dependent_width(signature, spec, part);
}

}  // namespace wavesmith
