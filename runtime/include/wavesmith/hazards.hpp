// What the cost model takes from the hazard tables.
#pragma once

#include "wavesmith/instruction.hpp"

namespace wavesmith {

// A matrix instruction's length as the hazard tables count it: passes, or for WMMA its latency in cycles.
// 0 for other instructions, and on chips whose hazards do not depend on it.
unsigned matrix_passes(const Target& target, const Instruction& instruction);

}  // namespace wavesmith
