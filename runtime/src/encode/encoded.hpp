// The bytes that resolve() leaves with an instruction.
#pragma once

#include "isa/encodings.hpp"

namespace wavesmith {

inline bool has_suffix(const Signature& signature, Suffix asked) {
  if (asked == Suffix::None || asked == signature.suffix) return true;
  // LLVM reads _e32 as "not one of the longer forms", on any instruction.
  return asked == Suffix::E32 && signature.suffix == Suffix::None;
}

// Whether they are still its machine code for the target, and so also show that it is valid.
inline bool is_encoded(const Target& target, const Instruction& instruction) {
  const Operands::Encoded& kept = instruction.operands.encoded();
  return kept.size != 0 && kept.chip == target.chip->index && kept.wave == target.wave &&
         target.chip->find(instruction.mnemonic) == instruction.opcode &&
         has_suffix(kForms[instruction.form].signature(), instruction.suffix);
}

}  // namespace wavesmith
