#include "waits/opaque.hpp"

namespace wavesmith {

bool has_opaque_operands(const Facts& facts) {
  return std::any_of(facts.behaviours().begin(), facts.behaviours().end(), [](const Behaviour& one) {
    return one.is(Trait::valu) ? one.is(Trait::side_effects) || (one.shape.conditions & kM0Address) != 0
                               : one.is(Trait::indexed);
  });
}

std::vector<bool> near_raw_code(const Facts& facts) {
  std::vector<bool> near(facts.size());
  for (uint32_t data = 0; data < facts.size(); ++data) {
    if (!facts.is_directive(data, DirectiveKind::Data)) continue;
    for (const int step : {1, -1}) {
      // Past further data, its own reach takes over.
      for (uint32_t index = data + step, reach = kMaxDistance; index < facts.size() && reach != 0; index += step) {
        if (facts.is_directive(index, DirectiveKind::Data) || facts.is_directive(index, DirectiveKind::Section)) break;
        if (!facts.is_machine(index)) continue;
        near[index] = true;
        --reach;
      }
    }
  }
  return near;
}

uint32_t end_of_code(const Program& program) {
  uint32_t end = program.code.size();
  while (end > 0 && !program.code[end - 1].is_machine()) --end;
  return end;
}

}  // namespace wavesmith
