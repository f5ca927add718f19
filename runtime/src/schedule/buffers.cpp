#include "schedule/buffers.hpp"

namespace wavesmith {
namespace {

BufferSet named_by(std::span<const MemoryToken> tokens) {
  BufferSet named = 0;
  for (const MemoryToken& token : tokens) named |= BufferSet{1} << (static_cast<unsigned>(token.id) % kBuffersApart);
  return named;
}

}  // namespace

Buffers::Buffers(const Facts& facts) : program_(facts.program) {
  for (uint32_t index = 0; index < facts.size(); ++index) {
    const Instruction& instruction = program_.code[index];
    const Opcode& opcode = facts.opcode(index);
    if (opcode.is(Trait::matrix)) {
      reuses_operands_ |= instruction.find(Modifier::matrix_a_reuse) != nullptr ||
                          instruction.find(Modifier::matrix_b_reuse) != nullptr;
    }
    if (!opcode.is(Trait::load) && !opcode.is(Trait::store) && !opcode.is(Trait::barrier)) continue;
    const auto tokens = program_.tokens(instruction);
    all_ |= named_by(tokens);
    if (rotates(tokens)) rotating_ |= named_by(tokens);
  }
}

BufferSet Buffers::of(const Instruction& instruction) const {
  const BufferSet named = named_by(program_.tokens(instruction));
  if (named == 0) return all_;
  // What a barrier fences in this trip has another name in the next, so it fences the whole rotation.
  const bool barrier = program_.target().chip->opcodes[instruction.opcode].is(Trait::barrier);
  return barrier && (named & rotating_) != 0 ? named | rotating_ : named;
}

}  // namespace wavesmith
