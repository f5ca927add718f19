// What the passes know of a program as it stands. A pass that is given one leaves it up to date.
#pragma once

#include <vector>

#include "waits/facts.hpp"
#include "waits/paths.hpp"
#include "wavesmith/check.hpp"

namespace wavesmith {

struct Analysis {
  explicit Analysis(const Program& program);

  // After an edit. Reordering within blocks changes no path, and needs only facts.update().
  void update();

  Facts facts;
  Paths paths;
  std::vector<BankSetting> banks;  // the setting at each entry; empty if the program never changes it

 private:
  void follow_banks();
};

// The passes of <wavesmith/waits.hpp>, <wavesmith/banks.hpp> and <wavesmith/check.hpp>, for a caller that runs several.
void repair(Program& program, Analysis& analysis);
Obligations strip_waits(Program& program, Analysis& analysis);
void place_waits(Program& program, Analysis& analysis, const Obligations& obligations, std::span<const uint32_t> origin,
                 const AdjustWaits& adjust);
std::vector<Finding> check(const Analysis& analysis);

}  // namespace wavesmith
