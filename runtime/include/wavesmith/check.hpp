// Finds what would make a kernel wrong although it assembles.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "wavesmith/error.hpp"
#include "wavesmith/program.hpp"

namespace wavesmith {

struct Finding {
  std::string rule;                 // a name from docs/waits.md
  Diagnostic fault;                 // the instruction that comes too early, or is invalid
  std::optional<Diagnostic> cause;  // the earlier instruction that it depends on
  std::string cure;                 // the instructions to put before it, or what to change

  // Both instructions with their lines, the rule and the cure.
  [[nodiscard]] std::string text() const;
  void append_to(std::string& text) const;
};

// Invalid operands, missing waits, hazards, and registers beyond the descriptor, in the order of the code.
// Takes the program literally, and lowers nothing.
std::vector<Finding> check(const Program& program);

}  // namespace wavesmith
