// The chip that a thread writes for. The runtime has no such state: it is rocisa's.
#pragma once

#include <string_view>
#include <unordered_map>

#include "rocisa/registers.hpp"

namespace wavesmith::rocisa {

struct ChipFacts {
  const Chip* chip = nullptr;  // null while no kernel is selected
  std::unordered_map<std::string_view, int> capabilities;
  bool constant_soffset = false;
  bool has_banks = false;
  bool has_mfma = false;
  bool has_smfma = false;
  bool names_blocks = false;  // in a matrix instruction's mnemonic

  [[nodiscard]] int operator[](std::string_view key) const {
    const auto found = capabilities.find(key);
    return found != capabilities.end() ? found->second : 0;
  }
  // With no kernel selected, instructions are spelled as on the oldest chip.
  [[nodiscard]] const Chip& for_spelling() const { return chip != nullptr ? *chip : chips().front(); }
};

const ChipFacts& facts_of(const Chip* chip);

struct ThreadState {
  Target target;
  Symbols symbols;
  int bank = 0;
  bool without_comments = false;
  bool force_scaled_wmma = false;
};

ThreadState& thread_state();

// For a sequence of three numbers: the chip, or null. Throws ValueError for anything else.
const Chip* chip_of(nb::handle version);

// One of the four maps for this thread's chip, in the order asmCaps, archCaps, regCaps, asmBugs.
nb::dict capability_map(size_t which);
nb::object kernel_info();

}  // namespace wavesmith::rocisa
