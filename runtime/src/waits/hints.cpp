// Hints that only affect speed: delays for dependent ALU instructions, and clauses of loads.

#include <algorithm>

#include "waits/needs.hpp"

namespace wavesmith {
namespace {

// The codes of a delay's dependence, and how far back each kind reaches.
constexpr unsigned kValuReach = 4;
constexpr unsigned kTranscendentalBase = 4;
constexpr unsigned kTranscendentalReach = 3;
constexpr unsigned kSaluCode = 9;
constexpr unsigned kLongestSkip = 5;
constexpr unsigned kLongestClause = 63;
constexpr unsigned kLookBack = 12;

class HintPlacer {
 public:
  HintPlacer(const Facts& facts, const ControlFlow& flow) : facts_(facts), flow_(flow) {}

  void place_delays(const Block& block, const Instruction& delay) {
    uint32_t horizon = block.begin;  // nothing before it is still in the pipeline
    size_t half_used = kNone;
    unsigned skipped = 0;
    std::array<uint32_t, 3> awaited = {};  // by kind of producer: those before this entry have been waited for
    for (uint32_t index = block.begin; index < block.end; ++index) {
      const Behaviour& behaviour = facts_.behaviour(index);
      if (behaviour.shape.opcode == 0) continue;
      if (behaviour.is(Trait::vmem) || behaviour.is(Trait::lds)) horizon = index;
      if (behaviour.is(Trait::set_bank) || behaviour.is(Trait::delay) || ++skipped > kLongestSkip) half_used = kNone;
      if (!(behaviour.is(Trait::valu) || behaviour.is(Trait::salu)) || behaviour.is(Trait::side_effects) ||
          flow_.pinned(index))
        continue;
      const auto [first, second] = dependences(index, horizon, awaited);
      if (first == 0) continue;
      if (second == 0 && half_used != kNone) {
        Operands& operands = insertions[std::exchange(half_used, kNone)].instruction.operands;
        operands.append(std::array{modifier(Modifier::instskip, skipped), modifier(Modifier::instid1, first)});
        continue;
      }
      half_used = second == 0 ? insertions.size() : kNone;
      skipped = 0;
      insertions.push_back({index, delay});
      insertions.back().instruction.operands = {modifier(Modifier::instid0, first)};
      if (second != 0) insertions.back().instruction.operands.push_back(modifier(Modifier::instid1, second));
    }
  }

  void place_clauses(const Block& block, const Instruction& clause) {
    for (uint32_t index = block.begin, end = 0; index < block.end; index = end) {
      end = index + 1;
      if (!can_join_clause(index, index)) continue;
      while (end < block.end && end - index < kLongestClause && can_join_clause(index, end)) ++end;
      if (end - index < 2) continue;
      insertions.push_back({index, clause});
      insertions.back().instruction.operands = {integer(end - index - 1)};
    }
  }

  std::vector<Insertion> insertions;

 private:
  [[nodiscard]] bool can_join_clause(uint32_t head, uint32_t index) const {
    const Behaviour& first = facts_.behaviour(head);
    const Behaviour& next = facts_.behaviour(index);
    const auto alike = [&](Trait trait) { return first.is(trait) == next.is(trait); };
    return (next.is(Trait::vmem) || next.is(Trait::smem)) && next.memory.reads != 0 && next.memory.writes == 0 &&
           alike(Trait::smem) && alike(Trait::flat) && !flow_.pinned(index);
  }

  [[nodiscard]] bool feeds(uint32_t producer, uint32_t consumer) const {
    if (!facts_.may_depend(producer, consumer)) return false;
    for (const Use& made : facts_.uses(producer)) {
      for (const Use& used : facts_.uses(consumer)) {
        // A chain of matrix instructions is forwarded, and so are the hidden flags.
        const bool is_forwarded = used.role == Role::Hidden || used.role == kAccumulator;
        if (made.writes() && (used.kinds & kReading) != 0 && !is_forwarded && made.overlaps(used)) return true;
      }
    }
    return false;
  }

  // Up to two codes, for the nearest producer of each kind. 0 for none.
  std::pair<unsigned, unsigned> dependences(uint32_t index, uint32_t horizon, std::array<uint32_t, 3>& awaited) const {
    std::array<unsigned, 3> codes = {};  // transcendental, other vector, scalar
    std::array<unsigned, 3> seen = {};
    for (uint32_t earlier = index; earlier-- > std::max(horizon, index - std::min(index, kLookBack));) {
      const Behaviour& behaviour = facts_.behaviour(earlier);
      if (!behaviour.is(Trait::valu) && !behaviour.is(Trait::salu)) continue;
      // Where matrix instructions have a length, they run beside the vector ALU as transcendentals do.
      const size_t kind = behaviour.is(Trait::salu)                                      ? 2
                          : behaviour.is(Trait::transcendental) || behaviour.length != 0 ? 0
                                                                                         : 1;
      const unsigned back = ++seen.at(kind);
      const bool is_near = kind == 2 ? earlier + 1 == index : back <= (kind == 0 ? kTranscendentalReach : kValuReach);
      if (!is_near || earlier < awaited.at(kind) || !feeds(earlier, index)) continue;
      // The hardware holds back a scalar instruction that reads a vector result.
      if (kind != 2 && !facts_.behaviour(index).is(Trait::valu)) continue;
      awaited.at(kind) = earlier + 1;
      codes.at(kind) = kind == 2 ? kSaluCode : kind == 0 ? kTranscendentalBase + back : back;
    }
    std::fill(std::remove(codes.begin(), codes.end(), 0), codes.end(), 0);
    return {codes[0], codes[1]};
  }

  const Facts& facts_;
  const ControlFlow& flow_;
};

}  // namespace

void place_hints(Program& program, Analysis& analysis, bool clauses) {
  const Instruction delay = instruction_with(program.target(), Trait::delay, {integer(0)});
  const Instruction clause = instruction_with(program.target(), Trait::clause, {integer(1)});
  if (delay.opcode == 0 && !clauses) return;
  const Facts& facts = analysis.facts;
  HintPlacer placer(facts, analysis.paths.flow);
  for (const Block& block : analysis.paths.flow.blocks()) {
    // A block that kept hints of its own gets no more.
    bool has_hints = false;
    for (uint32_t index = block.begin; index < block.end; ++index)
      has_hints |= facts.behaviour(index).is(Trait::clause);
    if (has_hints) continue;
    if (delay.opcode != 0) placer.place_delays(block, delay);
    if (clauses) placer.place_clauses(block, clause);
  }
  program.edit({}, std::move(placer.insertions));
  analysis.update();
}

}  // namespace wavesmith
