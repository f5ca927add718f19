#pragma once

#include <cstdint>
#include <vector>

#include "waits/analysis.hpp"

namespace wavesmith {

// Remembers what a program does, so that it can be changed in place and judged afterwards.
class Verifier {
 public:
  explicit Verifier(const Analysis& original);

  [[nodiscard]] std::vector<Diagnostic> judge(const Analysis& reordered) const;

 private:
  std::vector<uint64_t> values_;  // for each entry; 0 for padding
  std::vector<uint32_t> waits_;   // for each memory access, the wait that first covers it
};

}  // namespace wavesmith
