#include "schedule/buffers.hpp"

namespace wavesmith {
namespace {

BufferSet named_by(std::span<const MemoryToken> tokens) {
  BufferSet named = 0;
  for (const MemoryToken& token : tokens) named |= BufferSet{1} << (static_cast<unsigned>(token.id) % kBuffersApart);
  return named;
}

}  // namespace

Buffers::Buffers(const Facts& facts) : facts_(facts) {
  for (uint32_t index = 0; facts.has_tokens() && index < facts.size(); ++index) {
    const Opcode& opcode = facts.opcode(index);
    if (!opcode.is(Trait::load) && !opcode.is(Trait::store) && !opcode.is(Trait::barrier)) continue;
    const std::span<const MemoryToken> tokens = facts.tokens(index);
    all_ |= named_by(tokens);
    if (rotates(tokens)) rotating_ |= named_by(tokens);
  }
  for (const Behaviour& one : facts.behaviours()) reuses_operands_ |= (one.shape.conditions & kReuse) != 0;
}

BufferSet Buffers::of(uint32_t index) const {
  const BufferSet named = facts_.has_tokens() ? named_by(facts_.tokens(index)) : 0;
  if (named == 0) return all_;
  // What a barrier fences in this trip has another name in the next, so it fences the whole rotation.
  const bool barrier = facts_.opcode(index).is(Trait::barrier);
  return barrier && (named & rotating_) != 0 ? named | rotating_ : named;
}

}  // namespace wavesmith
