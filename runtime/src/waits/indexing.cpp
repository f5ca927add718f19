// Registers that are reached by an index. Its value is not known, so an operand stands for every register from the one
// that it names to the end of the file.

#include "waits/facts.hpp"

namespace wavesmith {
namespace {

constexpr Kinds kAnyVgpr = either(File::Vgpr);

// The last operand has a bit for each of three sources, then one for the result.
Kinds switched_on_by(const Instruction& instruction) {
  const Operand& mask = instruction.operands[instruction.operands.size() - 1];
  if (mask.kind != Operand::Kind::Integer) return kAnyVgpr;
  return kAnyVgpr & (((mask.value & 7) != 0 ? kReading : 0) | ((mask.value & 8) != 0 ? kWriting : 0));
}

// What the indexing mode covers at each entry of the code. Once a branch is passed with it on, it may be on anywhere.
std::vector<Kinds> indexing_modes(const Facts& facts) {
  std::vector<Kinds> modes(facts.program.code.size());
  bool on = false;
  Kinds mode = 0;
  for (uint32_t index = 0; index < modes.size(); ++index) {
    const Behaviour& behaviour = facts.behaviour(index);
    if (on && leaves_block(behaviour.opcode) && !behaviour.is(Trait::end)) return std::vector(modes.size(), kAnyVgpr);
    // M0 holds the choice of operands beside the index.
    if (on && (behaviour.shape.kinds & either(File::M0) & kWriting) != 0) mode = kAnyVgpr;
    if (behaviour.patterns[facts.rules.indexing_on]) mode = switched_on_by(facts.program.code[index]);
    on = (on || behaviour.patterns[facts.rules.indexing_on]) && !behaviour.patterns[facts.rules.indexing_off];
    modes[index] = on ? mode : 0;
  }
  return modes;
}

}  // namespace

void Facts::follow_indices() {
  const std::vector<Kinds> modes = indexing_modes(*this);
  for (uint32_t index = 0; index < modes.size(); ++index) {
    const Behaviour& one = behaviour(index);
    const Kinds own =
        (one.patterns[rules.indexed_sources] ? kReading : 0) | (one.patterns[rules.indexed_result] ? kWriting : 0);
    const Kinds kinds = one.is(Trait::valu) ? (own & kAnyVgpr) | modes[index] : own & either(File::Sgpr);
    if (kinds != 0) widen(index, kinds);
  }
}

void Facts::widen(uint32_t index, Kinds kinds) {
  constexpr unsigned kLongestUse = 128;  // as a signature allows
  const Step named = step(index);
  Step wide = named;
  wide.first_use = uses_.size();
  for (uint32_t number = named.first_use; number < named.first_use + named.use_count; ++number) {
    Use use = uses_[number];
    uses_.push_back(use);
    if ((use.kinds & kinds) == 0) continue;
    const Location end = use.first >= kFirstVgpr ? kFirstAgpr : kVcc;
    use.by_index = true;
    for (use.first += use.count; use.first < end; use.first += use.count) {
      use.count = std::min<unsigned>(end - use.first, kLongestUse);
      uses_.push_back(use);
      wide.footprint.add(use.first, use.count, use.writes());
    }
  }
  wide.use_count = uses_.size() - wide.first_use;
  entries_[index].step = steps_.size();
  steps_.push_back(wide);
}

}  // namespace wavesmith
