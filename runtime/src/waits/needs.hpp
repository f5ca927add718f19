// What is missing from a program: found by the counter and hazard analyses, reported by check, and placed by repair.
#pragma once

#include <span>
#include <vector>

#include "waits/analysis.hpp"

namespace wavesmith {

struct Need {
  enum class Kind : uint8_t { Event, Hazard, Obligation };

  uint32_t before;  // the entry of the code that must wait
  uint32_t cause;
  Kind kind;
  uint8_t rule;   // an index into Rules::events or Rules::hazards; for an obligation, its counter
  uint8_t count;  // for a counter, how many may stay in flight; for a hazard, how many ticks are missing
  bool at_unknown_target = false;
};

// Orders needs as the code is, and keeps the greatest of each rule at each place.
void sort_needs(std::vector<Need>& needs);

// The wait that a need asks for, if it asks for one.
Wait wait_for(const Rules& rules, const Need& need);

// One for each place. `needs` is sorted.
std::vector<PlacedWait> waits_for(const Rules& rules, std::span<const Need> needs);

class ObligationKeeper;

struct CounterNeeds {
  std::vector<Need> needs;
  std::vector<uint32_t> foreign_waits;  // those that may cover something from before the fragment; unsorted
};

// With a keeper, its obligations stand in for the author's waits.
CounterNeeds find_counter_needs(const Facts& facts, const Paths& paths, ObligationKeeper* keeper = nullptr);

// As if the `planned` waits were in place. If `cautious`, no hazard stays open at a return or an external call.
std::vector<Need> find_hazard_needs(const Facts& facts, const Paths& paths, std::span<const PlacedWait> planned,
                                    bool cautious = false);

// How many instructions must lie between the two if `second` is to follow `first` with no no-op. The answer guides an
// order; place_waits() makes any order safe.
unsigned hazard_distance(const Facts& facts, uint32_t first, uint32_t second);

// The instructions that meet a need.
std::vector<Instruction> cure_of(const Facts& facts, std::span<const BankSetting> banks, const Need& need);

// Where to put what must come before an entry: ahead of the hints that describe it, and never where addresses matter.
// Throws Error if there is no such place after `cause`.
uint32_t insertion_point(const Facts& facts, const ControlFlow& flow, uint32_t before, uint32_t cause);

// The bank setting at each entry of the code. Empty if the program never changes it.
std::vector<BankSetting> bank_settings(const Program& program, const Paths& paths);

// Whether some VGPR lies beyond the lowest bank.
bool needs_banks(const Program& program);

// Whether `setting` says which registers an instruction's VGPRs are.
bool is_bank_known(const Target& target, const Instruction& instruction, BankSetting setting);
constexpr const char* kUnknownBank = "the register bank here depends on the path taken, or on a write of MODE";

// Adds the delay hints, and with `clauses` those too.
void place_hints(Program& program, Analysis& analysis, bool clauses);

}  // namespace wavesmith
