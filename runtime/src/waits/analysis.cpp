#include "waits/analysis.hpp"

#include "waits/needs.hpp"

namespace wavesmith {

Analysis::Analysis(const Program& program) : facts(program), paths(facts) { follow_banks(); }

void Analysis::update() {
  facts.update();
  paths = Paths(facts);
  follow_banks();
}

// Paths depend only on scalar registers, which have no banks.
void Analysis::follow_banks() {
  banks = bank_settings(facts.program, paths);
  if (!banks.empty()) facts.update(banks);
}

}  // namespace wavesmith
