// The syntax of one machine instruction.
#pragma once

#include <span>

#include "syntax/expression.hpp"
#include "wavesmith/instruction.hpp"

namespace wavesmith {

// Reads from the mnemonic to the end of the statement, and throws SyntaxError. Any chip's mnemonics and modifiers are
// read: whether this one has them is for encode() to say. `instruction` starts empty, and is not resolved.
// `starts`, if given, has room for Operands::kCapacity entries, and gets where each operand begins.
void parse_instruction(Scanner& scanner, const Target& target, Symbols& symbols, Instruction& instruction,
                       std::span<const char*> starts = {});

}  // namespace wavesmith
