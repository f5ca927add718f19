// The verifier builds no graph. It runs both programs on symbols: an instruction's value is a hash of the instruction,
// of the values that it reads or overwrites, and of the last thing that nothing may cross. Memory is a location like a
// register, which a barrier writes. Two orders do the same if they give the same values.
#include "schedule/verifier.hpp"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "schedule/buffers.hpp"
#include "wavesmith/schedule.hpp"

namespace wavesmith {
namespace {

// No counter counts further, so an older operation is complete or can no longer be told from the rest.
constexpr size_t kMostInFlight = 64;

uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
  return hash ^ hash >> 29;
}

// The cure for some hazards is a move to nowhere, or of a register to itself.
bool changes_nothing(const Facts& facts, uint32_t index) {
  const Opcode& opcode = facts.opcode(index);
  if (opcode.is(Trait::padding)) return true;
  if (opcode.is(Trait::vector_move)) {
    const std::span<const Operand> operands = facts.operands(index);
    return operands.size() == 2 && operands[0] == operands[1] && facts.program.code[index].suffix <= Suffix::E64;
  }
  const std::span<const Access> used = facts.accesses(index);
  return opcode.is(Trait::salu) && !opcode.is(Trait::anchor) && !opcode.is(Trait::barrier) &&
         std::none_of(used.begin(), used.end(), [](const Access& access) { return access.writes; });
}

class Evaluator {
 public:
  explicit Evaluator(const Analysis& analysis)
      : facts_(analysis.facts),
        program_(facts_.program),
        flow_(analysis.paths.flow),
        buffers_(facts_),
        identities_(facts_.distinct()) {}

  std::vector<uint64_t> run() {
    std::vector<uint64_t> values(program_.code.size());
    for (uint32_t index = 0; index < values.size(); ++index) values[index] = evaluate(index);
    return values;
  }

 private:
  uint64_t evaluate(uint32_t index) {
    if (!facts_.is_machine(index)) return boundary_ = mix(boundary_, facts_.is_label(index) ? 1 : 2) | 1;
    const uint32_t number = facts_.number(index);
    if (identities_[number] == 0) identities_[number] = identity(index);
    if (identities_[number] == kNoEffect) return 0;

    const Opcode& opcode = facts_.opcode(index);
    const std::span<const Access> used = facts_.accesses(index);
    MemoryUse use = facts_.behaviour(index).memory;
    if (opcode.is(Trait::barrier)) use.writes = kAllSpaces;
    const BufferSet buffers = (use.reads | use.writes) == 0 ? 0 : buffers_.of(index);
    uint64_t value = mix(boundary_, identities_[number]);
    for (const Access& access : used) {
      for (unsigned i = 0; i < access.count; ++i) value = mix(value, contents_[access.first + i]);
    }
    for_each_buffer(use.reads | use.writes, buffers, [&](Location buffer) { value = mix(value, contents_[buffer]); });
    if (opcode.is(Trait::barrier)) value = contents_[kBarrierLocation] = mix(value, contents_[kBarrierLocation]);
    if (opcode.is(Trait::matrix) && buffers_.reuses_operands()) {
      value = contents_[kReuseLocation] = mix(value, contents_[kReuseLocation]);
    }
    value |= 1;

    for (const Access& access : used) {
      if (access.writes) std::fill_n(contents_.begin() + access.first, access.count, value);
    }
    for_each_buffer(use.writes, buffers, [&](Location buffer) { contents_[buffer] = value; });
    indexing_ |= opcode.is(Trait::indexed);
    if (indexing_ || opcode.is(Trait::anchor) || facts_.behaviour(index).shape.opcode == 0 || flow_.pinned(index)) {
      boundary_ = value;
    }
    return value;
  }

  [[nodiscard]] uint64_t identity(uint32_t index) const {
    if (changes_nothing(facts_, index)) return kNoEffect;
    uint64_t hash = mix(0, uint64_t{facts_.behaviour(index).shape.opcode} << 16 | facts_.form(index));
    for (const Operand& operand : facts_.operands(index)) {
      hash = mix(hash, operand.shape());
      if (operand.kind != Operand::Kind::Expression) {
        hash = mix(hash, operand.value);
      } else if (facts_.target(index) != kNone && !is_long_jump(facts_.opcode(index))) {
        hash = mix(hash, flow_.block_of(facts_.target(index)));
      } else {
        for (const SymbolId label : program_.symbols_in(operand)) hash = mix(hash, flow_.block_of(label));
      }
    }
    return hash | 1;
  }

  static constexpr uint64_t kNoEffect = 2;

  const Facts& facts_;
  const Program& program_;
  const ControlFlow& flow_;
  const Buffers buffers_;
  std::vector<uint64_t> identities_;  // by Facts::number(); 0 until it is needed
  std::array<uint64_t, kAllLocations> contents_{};
  uint64_t boundary_ = 0;
  bool indexing_ = false;  // from here on, an operand may stand for any register
};

// For each memory access, the wait that completes it on the way from top to bottom; kNone if none does.
// A counter that a wait does not name gets its largest count, which the hardware honours but no author meant.
std::vector<uint32_t> completing_waits(const Facts& facts, bool as_meant) {
  std::vector<uint32_t> waits(facts.size(), kNone);
  std::vector<CounterSet> counting(facts.size());
  std::array<std::vector<uint32_t>, kMaxCounters> queues;
  std::array<size_t, kMaxCounters> heads{};
  CounterSet unordered = 0;
  for (uint32_t index = 0; index < waits.size(); ++index) {
    const Opcode& opcode = facts.opcode(index);
    if (opcode.is(Trait::wait)) {
      const Wait& wait = facts.wait(index);
      for (unsigned left = as_meant ? facts.named(index) : wait.counters(); left != 0; left &= left - 1) {
        const int counter = std::countr_zero(left);
        const size_t count = wait.counts[counter];
        if (count == 0) unordered &= ~(1U << counter);
        if ((unordered >> counter & 1) != 0) continue;
        while (heads[counter] + count < queues[counter].size()) {
          const uint32_t operation = queues[counter][heads[counter]++];
          counting[operation] &= ~(1U << counter);
          if (counting[operation] == 0) waits[operation] = index;
        }
      }
    } else if (leaves_block(opcode) && !opcode.is(Trait::branch)) {
      for (size_t counter = 0; counter < kMaxCounters; ++counter) heads[counter] = queues[counter].size();
      unordered = 0;
    } else {
      const MemoryUse use = facts.behaviour(index).memory;
      unordered |= use.unordered;
      counting[index] = use.counters;
      for (unsigned left = use.counters; left != 0; left &= left - 1) queues[std::countr_zero(left)].push_back(index);
    }
  }
  return waits;
}

// For each entry of `reordered`, the entry of the original with its value, or kNone. `missing` gets the number left.
std::vector<uint32_t> match(std::span<const uint64_t> original, std::span<const uint64_t> reordered, size_t& missing) {
  constexpr uint32_t kTaken = kNone - 1;
  const size_t mask = std::bit_ceil(2 * original.size() + 1) - 1;
  std::vector<uint32_t> table(mask + 1, kNone);
  missing = 0;
  for (uint32_t index = 0; index < original.size(); ++index) {
    if (original[index] == 0) continue;
    size_t slot = original[index] >> 8 & mask;
    while (table[slot] != kNone) slot = (slot + 1) & mask;
    table[slot] = index;
    ++missing;
  }
  std::vector<uint32_t> origin(reordered.size(), kNone);
  for (uint32_t index = 0; index < reordered.size(); ++index) {
    if (reordered[index] == 0) continue;
    size_t slot = reordered[index] >> 8 & mask;
    while (table[slot] != kNone && (table[slot] == kTaken || original[table[slot]] != reordered[index])) {
      slot = (slot + 1) & mask;
    }
    if (table[slot] == kNone) continue;
    origin[index] = std::exchange(table[slot], kTaken);
    --missing;
  }
  return origin;
}

// The first instruction that runs ahead of an access which the original had waited for by then.
std::optional<Diagnostic> lost_wait(const Facts& facts, std::span<const uint32_t> origin,
                                    std::span<const uint32_t> original_waits) {
  const Program& program = facts.program;
  struct Access {
    uint32_t index;
    uint32_t original_wait;
    MemoryUse use;
    BufferSet buffers;
  };
  const std::vector<uint32_t> waits = completing_waits(facts, false);
  const Buffers buffers(facts);
  std::vector<Access> in_flight;
  // For each way to use memory without tokens, the access so far that stood last in the original.
  std::array<Access, (kAllSpaces + 1) * (kAllSpaces + 1)> latest{};
  const auto fault = [&](uint32_t early, uint32_t awaited) {
    return program.diagnose(program.code[early], "the original has waited for '" +
                                                     program.print(program.code[awaited]) +
                                                     "' by here, but the reordered code has not");
  };
  for (uint32_t index = 0; index < origin.size(); ++index) {
    if (origin[index] == kNone) continue;
    const Opcode& opcode = facts.opcode(index);
    const bool synchronises = facts.is_label(index) || opcode.is(Trait::barrier) || opcode.is(Trait::anchor);
    const MemoryUse use = facts.behaviour(index).memory;
    if (!synchronises && (use.reads | use.writes) == 0) continue;
    const BufferSet touched = buffers.of(index);
    std::erase_if(in_flight, [&](const Access& access) { return waits[access.index] < index; });
    for (const Access& access : in_flight) {
      const bool conflicts = use.conflicts_with(access.use) && (touched & access.buffers) != 0;
      if (access.original_wait < origin[index] && (synchronises || conflicts)) return fault(index, access.index);
    }
    const uint32_t wait = original_waits[origin[index]];
    for (const Access& early : std::span(latest).first(wait == kNone ? 0 : latest.size())) {
      if (early.use.conflicts_with(use) && origin[early.index] > wait) return fault(early.index, index);
    }
    Access& last = latest.at(use.reads * (kAllSpaces + 1) + use.writes);
    if (facts.tokens(index).empty() && (last.buffers == 0 || origin[last.index] < origin[index]))
      last = {index, wait, use, touched};
    if (in_flight.size() == kMostInFlight) in_flight.erase(in_flight.begin());
    if (wait != kNone) in_flight.push_back({index, wait, use, touched});
  }
  return std::nullopt;
}

// Calls `visit` with the program as it reads with logical register numbers.
template <typename Visit>
auto without_banks(const Analysis& analysis, Visit visit) {
  if (analysis.banks.empty()) return visit(analysis);
  Program logical = analysis.facts.program;
  try {
    raise_banks(logical);
  } catch (const Error&) {
    // Such code is never reordered. With no instruction that sets the bank, it can be compared as it stands.
    if (analysis.facts.any_is(Trait::set_bank)) throw;
    return visit(analysis);
  }
  return visit(Analysis(logical));
}

}  // namespace

Verifier::Verifier(const Analysis& original) {
  without_banks(original, [&](const Analysis& analysis) {
    values_ = Evaluator(analysis).run();
    waits_ = completing_waits(analysis.facts, true);
  });
}

std::vector<Diagnostic> Verifier::judge(const Analysis& reordered) const {
  return without_banks(reordered, [&](const Analysis& analysis) -> std::vector<Diagnostic> {
    const Program& program = analysis.facts.program;
    const std::vector<uint64_t> values = Evaluator(analysis).run();
    size_t missing = 0;
    const std::vector<uint32_t> origin = match(values_, values, missing);
    // Whatever uses a wrong value is wrong too, so only the first is worth naming.
    for (uint32_t index = 0; index < values.size(); ++index) {
      if (values[index] != 0 && origin[index] == kNone) {
        return {program.diagnose(program.code[index],
                                 "this is new, has passed something that it depends on, or has crossed a boundary")};
      }
    }
    if (missing != 0) return {{"the reordered code lacks " + std::to_string(missing) + " of the original's entries"}};
    if (std::optional<Diagnostic> fault = lost_wait(analysis.facts, origin, waits_)) return {*fault};
    return {};
  });
}

std::vector<Diagnostic> verify(const Program& original, const Program& reordered) {
  const Verifier verifier{Analysis(original)};
  return verifier.judge(Analysis(reordered));
}

}  // namespace wavesmith
