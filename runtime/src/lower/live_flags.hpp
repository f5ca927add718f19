// Where SCC and VCC hold a value that is still needed.
#pragma once

#include <cstdint>
#include <vector>

#include "waits/paths.hpp"

namespace wavesmith::lowering {

// A set of SCC and VCC's two halves.
using Flags = uint8_t;
constexpr Flags kSccFlag = 1;
constexpr Flags kVccLowFlag = 2;
constexpr Flags kVccHighFlag = 4;

// For each entry, the flags that something may read before it writes them, once the entry has run.
std::vector<Flags> live_flags(const Program& program, const Paths& paths);

}  // namespace wavesmith::lowering
