// The scheduler's passes.
#pragma once

#include <vector>

#include "waits/analysis.hpp"

namespace wavesmith {

std::vector<uint32_t> reorder(Program& program, Analysis& analysis, const Obligations& obligations);

// In loops, folds each wait into the one before it if, by the model, all that it waits for has arrived by then.
// The waits are those that place_waits() is about to add.
void merge_waits(const Analysis& analysis, std::vector<PlacedWait>& waits);

}  // namespace wavesmith
