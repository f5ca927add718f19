// Code that does what its operands do not show.
#pragma once

#include <vector>

#include "waits/facts.hpp"

namespace wavesmith {

// Whether an instruction reaches registers by an index, reads LDS as an operand, or alters the next vector instruction.
// Then the order and the waits of the whole program stay as written, as indexing lasts from block to block.
bool has_opaque_operands(const Facts& facts);

// Data among the code may be any instruction. This marks the entries within a hazard's reach of it.
std::vector<bool> near_raw_code(const Facts& facts);

// The index past the last machine instruction.
uint32_t end_of_code(const Program& program);

}  // namespace wavesmith
