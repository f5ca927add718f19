// Finds the waits that are missing. Each is taken as placed once it is found, so one fault gives one need.

#include <algorithm>
#include <optional>

#include "waits/counters.hpp"
#include "waits/needs.hpp"
#include "waits/obligations.hpp"
#include "waits/solver.hpp"

namespace wavesmith {
namespace {

class CounterWalk {
 public:
  CounterWalk(const Facts& facts, const Paths& paths, ObligationKeeper* keeper)
      : facts_(facts),
        rules_(facts.rules),
        paths_(paths),
        keeper_(keeper),
        counters_(facts.rules),
        branches_(facts, paths) {
    for (unsigned number = 0; number < rules_.events.size(); ++number) {
      const Event& event = rules_.events[number];
      if (event.after != 0) marking_ |= 1U << number;
      if (event.software_scheduled) software_scheduled_ |= 1U << number;
      by_pair_ |= event.by_pair;
      if (!rules_.counters[event.counter].alu) memory_counters_ |= 1U << event.counter;
    }
    for (const Behaviour& one : facts.behaviours())
      acts_.push_back(unsigned{acts(one, ~software_scheduled_)} | unsigned{acts(one, ~EventSet{0})} << 1U);
    for (uint32_t index = 0; index < facts.size(); ++index) {
      if (!facts.behaviour(index).is(Trait::wait)) continue;
      for_each_bit(facts.named(index), [&](unsigned counter) { waits_.at(counter).push_back(index); });
    }
  }

  void visit(const Paths::Node& node, InFlight& state, std::vector<Need>& needs) {
    needs_ = &needs;
    const Block& block = paths_.block(node);
    if (paths_.is_entered_from_outside(node)) state.foreign = UINT16_MAX;
    // Other callers may have marked any register.
    if (block.starts_function && node.start != Paths::Start::Clean && by_pair_) state.marked.set();
    if (node.start != Paths::Start::No) state.outcomes = {};
    state.reached |= node.start != Paths::Start::No;
    counters_.enter(std::move(state));
    unwatched_ = unwatched_counters(block);
    if (keeper_ != nullptr) keeper_->enter(block, counters_);
    const uint32_t leaving = node.leave != Paths::Leave::No ? block.end - 1 : kNone;
    for (uint32_t index = block.begin; index < block.end; ++index) {
      if (keeper_ != nullptr) keep_obligations(index);
      if (index == leaving) settle(index, node.leave);
      if (matters(index)) step(index);
    }
    if (keeper_ != nullptr) keep_obligations(block.end);
    if (node.leave != Paths::Leave::No) {
      counters_.drop(~EventSet{0});
      counters_.state.foreign = UINT16_MAX;
      if (by_pair_) counters_.state.marked.set();
    }
    state = counters_.leave();
    branches_.forget(node.block, state.outcomes);
    for (Pending& entry : state.pending) branches_.forget(node.block, entry.outcomes);
  }

  [[nodiscard]] Outcomes outcomes(const Paths::Node& node, size_t successor) const {
    return branches_.outcomes(node.block, successor);
  }

  std::vector<uint32_t> foreign_waits;

 private:
  [[nodiscard]] CounterSet unwatched_counters(const Block& block) const {
    if (block.loop == kNone || keeper_ != nullptr) return 0;
    const Loop& loop = paths_.flow.loops()[block.loop];
    CounterSet found = 0;
    for (unsigned counter = 0; counter < rules_.counters.size(); ++counter) {
      const std::vector<uint32_t>& waits = waits_.at(counter);
      const auto next = std::lower_bound(waits.begin(), waits.end(), paths_.flow.blocks()[loop.head].begin);
      if (next == waits.end() || *next >= paths_.flow.blocks()[loop.last].end) found |= 1U << counter;
    }
    return found;
  }

  // Most instructions are arithmetic on registers that nothing holds.
  [[nodiscard]] bool matters(uint32_t index) const {
    const uint32_t bit = 1U << unsigned{counters_.state.software_scheduled};
    return (acts_[facts_.behaviour_number(index)] & bit) != 0 || facts_.footprint(index).may_conflict(counters_.held());
  }

  // Whether step() has anything to do beside looking for held registers.
  [[nodiscard]] bool acts(const Behaviour& one, EventSet counted) const {
    constexpr Kinds kScalarResults = kWriting & ~(either(File::Vgpr) | either(File::Agpr));
    return one.shape.opcode == 0 || (one.shape.kinds & either(File::Lds)) != 0 || one.is(Trait::wait) ||
           one.is(Trait::fence) || ((one.raises | one.ends) & counted) != 0 || one.marks != 0 ||
           (marking_ != 0 && (one.shape.kinds & kScalarResults) != 0) || one.patterns[rules_.scheduling_mode];
  }

  void step(uint32_t index) {
    const Behaviour& behaviour = facts_.behaviour(index);
    if (behaviour.shape.opcode == 0) {
      // Data among the code may be any instruction.
      if (facts_.is_directive(index, DirectiveKind::Data)) counters_.state.foreign = UINT16_MAX;
      return;
    }

    const bool may_conflict =
        (behaviour.shape.kinds & either(File::Lds)) != 0 || facts_.footprint(index).may_conflict(counters_.held());
    while (may_conflict && (behaviour.blocked & counters_.live()) != 0) {
      const std::optional<Pending> obstacle = find_obstacle(index);
      if (!obstacle) break;
      wait_for(index, *obstacle, false);
    }
    if ((behaviour.ends & counters_.live()) != 0) end_events(index);
    if (behaviour.is(Trait::wait)) take_wait(index);
    // A later wait may be for a fence, on any counter if no event names one.
    if (behaviour.is(Trait::fence))
      counters_.state.foreign |= behaviour.memory.counters != 0 ? behaviour.memory.counters : memory_counters_;
    if (behaviour.marks != 0) mark(index);
    const EventSet raised = behaviour.raises & (counters_.state.software_scheduled ? ~0U : ~software_scheduled_);
    if (raised != 0) raise(index, raised);
    if (marking_ != 0 && !by_pair_ && !behaviour.is(Trait::indexed)) unmark(index);
    if (behaviour.patterns[rules_.scheduling_mode]) set_scheduling_mode(facts_.program.code[index]);
  }

  void take_wait(uint32_t index) {
    const Wait& wait = facts_.wait(index);
    if ((facts_.named(index) & counters_.state.foreign) != 0) foreign_waits.push_back(index);
    const CounterSet foreign = counters_.state.foreign;
    for_each_bit(wait.counters(), [&](unsigned counter) {
      counters_.state.watched |= counters_.wait(counter, wait.counts[counter]);
      // The fragment may have begun in scheduling mode 2, so its waits for the ALUs never become ours to judge.
      if (rules_.counters[counter].alu) counters_.state.foreign |= foreign & 1U << counter;
    });
  }

  void wait_for(uint32_t index, Pending entry, bool at_unknown_target) {
    const unsigned counter = rules_.events[entry.event].counter;
    const uint8_t count = counters_.count_for(counter, entry.order);
    needs_->push_back(
        {index, entry.source, Need::Kind::Event, static_cast<uint8_t>(entry.event), count, at_unknown_target});
    counters_.wait(counter, count);
  }

  void keep_obligations(uint32_t index) {
    if (!keeper_->may_be_due(index, counters_)) return;
    const Wait wait = keeper_->due(index, counters_);
    for_each_bit(wait.counters(), [&](unsigned counter) {
      const uint8_t count = wait.counts[counter];
      needs_->push_back({index, index, Need::Kind::Obligation, static_cast<uint8_t>(counter), count});
      counters_.wait(counter, count);
    });
  }

  // The lowest counter first, and on it the youngest operation.
  [[nodiscard]] bool comes_first(const Pending& entry, const std::optional<Pending>& best) const {
    return !best || std::pair(rules_.events[entry.event].counter, -entry.order) <
                        std::pair(rules_.events[best->event].counter, -best->order);
  }

  // Without tokens on both sides, buffers that the author keeps apart with waits of their own look like one.
  [[nodiscard]] bool is_trusted(const Pending& entry, const Use& use) const {
    if (entry.count != kBuffers && use.count != kBuffers) return false;
    return keeper_ != nullptr || (has_bit(counters_.state.watched, entry.event) && !entry.unwatched);
  }

  // A load may write a register's other half only by the same route, and not through LDS, where the two merges can
  // undo each other.
  static bool are_apart(const Pending& entry, const Use& use, const Behaviour& behaviour) {
    return entry.half != Half::Whole && use.half != Half::Whole && entry.half != use.half &&
           (!use.writes() ||
            (has_bit(behaviour.raises, entry.event) && behaviour.is(Trait::vmem) && !behaviour.is(Trait::flat)));
  }

  std::optional<Pending> find_obstacle(uint32_t index) {
    const Behaviour& behaviour = facts_.behaviour(index);
    std::optional<Pending> best;
    std::optional<Pending> implied;
    for (const Use& use : facts_.uses(index)) {
      EventSet events = counters_.suspects(use) & behaviour.blocked;
      for_each_bit(events, [&](unsigned event) {
        const Behaviour::ByEvent& mine = behaviour.by_event[event];
        if (((mine.blocked | mine.maybe_blocked) & use.kinds) == 0) events &= ~(1U << event);
      });
      if (events == 0) continue;
      EventSet stale = events;
      for (const Pending& entry : counters_.state.pending) {
        if (!use.overlaps(entry.first, entry.count) || !has_bit(events, entry.event)) continue;
        if (!entry.writes && !use.writes()) continue;
        stale &= ~(1U << entry.event);
        if ((behaviour.by_event[entry.event].blocked & use.kinds) == 0 && is_trusted(entry, use)) continue;
        if (are_apart(entry, use, behaviour)) continue;
        if (has_bit(behaviour.overwrites, entry.event) && use.first < kFirstBuffer) {
          if (!entry.writes && comes_first(entry, implied)) implied = entry;
          if (!entry.writes || use.half != Half::Whole || (use.kinds & kReading) == 0) continue;
        }
        if (comes_first(entry, best)) best = entry;
      }
      counters_.forget(use, stale);
    }
    // By the time that a later operation of its queue writes, the earlier one has read.
    if (implied && !best) {
      const unsigned counter = rules_.events[implied->event].counter;
      if (counters_.is_ordered(counter)) counters_.wait(counter, counters_.count_for(counter, implied->order));
    }
    return best;
  }

  void settle(uint32_t index, Paths::Leave leave) {
    for (;;) {
      std::optional<Pending> best;
      for (const Pending& entry : counters_.state.pending) {
        const bool is_result = entry.writes && entry.first < kFirstBuffer && !has_bit(software_scheduled_, entry.event);
        const bool matters = leave == Paths::Leave::Unknown || has_bit(marking_, entry.event) ||
                             (leave == Paths::Leave::Return && is_result);
        if (matters && !has_bit(facts_.behaviour(index).ends, entry.event) && comes_first(entry, best)) best = entry;
      }
      if (!best) return;
      wait_for(index, *best, true);
    }
  }

  [[nodiscard]] bool is_marked(const Use& use) const {
    for (unsigned location = use.first; location < std::min<unsigned>(use.first + use.count, kFirstVgpr); ++location) {
      if (counters_.state.marked[location]) return true;
    }
    return false;
  }

  void end_events(uint32_t index) {
    const Behaviour& behaviour = facts_.behaviour(index);
    const std::span<const Use> uses = facts_.uses(index);
    for_each_bit(behaviour.ends & counters_.live(), [&](unsigned event) {
      const Kinds kinds = behaviour.by_event[event].ending;
      const auto is_ending = [&](const Use& use) { return (use.kinds & kinds) != 0 && is_marked(use); };
      if (kinds == 0 || std::any_of(uses.begin(), uses.end(), is_ending)) counters_.drop(1U << event);
    });
  }

  void mark(uint32_t index) {
    const Pattern& reader = rules_.patterns[rules_.events[std::countr_zero(facts_.behaviour(index).marks)].after];
    for (const Use& use : facts_.uses(index)) {
      if (!use.fits(reader)) continue;
      for (unsigned location = use.first; location < use.first + use.count; ++location) {
        counters_.state.marked.set(location % kFirstVgpr);
        if (by_pair_) counters_.state.marked.set((location ^ 1U) % kFirstVgpr);
      }
    }
  }

  void unmark(uint32_t index) {
    for (const Use& use : facts_.uses(index)) {
      if (!use.writes() || use.first >= kFirstVgpr) continue;
      for (unsigned location = use.first; location < use.first + use.count; ++location) {
        counters_.state.marked.reset(location % kFirstVgpr);
      }
    }
  }

  void raise(uint32_t index, EventSet events) {
    counters_.count(events, facts_.behaviour(index).memory);
    for_each_bit(events, [&](unsigned number) {
      const Event& event = rules_.events[number];
      Pending entry{
          {.event = static_cast<uint16_t>(number)}, index, counters_.issued(event.counter), counters_.state.outcomes};
      for (const Use& use : facts_.uses(index)) {
        if ((use.kinds & event.holds) == 0 || (event.after != 0 && !is_marked(use))) continue;
        entry.first = use.first;
        entry.count = use.count;
        entry.half = use.half;
        entry.writes = (use.kinds & event.holds & kWriting) != 0;
        entry.unwatched = use.first >= kFirstBuffer && has_bit(unwatched_, event.counter);
        counters_.hold(entry);
      }
      if (entry.count == 0 && event.after == 0) counters_.hold(entry);
    });
  }

  // A value from a register may be 2.
  void set_scheduling_mode(const Instruction& instruction) {
    const RegisterField field = register_field(instruction);
    if (!has_bit(field.bits, 1)) return;
    const Operand& value = instruction.operands[instruction.operands.size() - 1];
    counters_.state.software_scheduled =
        value.kind != Operand::Kind::Integer || has_bit(static_cast<uint64_t>(value.value) << field.offset, 1);
    if (!counters_.state.software_scheduled) counters_.drop(software_scheduled_);
  }

  const Facts& facts_;
  const Rules& rules_;
  const Paths& paths_;
  ObligationKeeper* keeper_;
  Counters counters_;
  Branches branches_;
  std::vector<Need>* needs_ = nullptr;
  std::array<std::vector<uint32_t>, kMaxCounters> waits_;  // where the author names each counter
  std::vector<uint8_t> acts_;                              // by behaviour: a bit for each scheduling mode
  EventSet marking_ = 0;
  EventSet software_scheduled_ = 0;
  CounterSet memory_counters_ = 0;
  CounterSet unwatched_ = 0;
  bool by_pair_ = false;
};

}  // namespace

CounterNeeds find_counter_needs(const Facts& facts, const Paths& paths, ObligationKeeper* keeper) {
  CounterWalk walk(facts, paths, keeper);
  const auto pass = [&](const Paths::Node& node, size_t successor, const InFlight& state, InFlight& arriving) {
    arriving.add(state, walk.outcomes(node, successor));
  };
  std::vector<Need> needs = solve<InFlight, Need>(paths, [&](auto&... arguments) { walk.visit(arguments...); }, pass);
  sort_needs(needs);
  return {std::move(needs), std::move(walk.foreign_waits)};
}

void sort_needs(std::vector<Need>& needs) {
  const auto place = [](const Need& need) {
    return uint64_t{need.before} << 16U | static_cast<unsigned>(need.kind) << 8U | need.rule;
  };
  const auto rank = [&](const Need& need) {
    return std::tuple(place(need), need.kind == Need::Kind::Hazard ? -need.count : need.count, need.cause,
                      need.at_unknown_target);
  };
  // Each call of a function finds the same needs in it. Most repeats go before they cost any sorting.
  std::array<const Need*, 256> recent{};
  auto kept = needs.begin();
  for (const Need& need : needs) {
    const Need*& known = recent[need.before % recent.size()];
    if (known == nullptr || place(*known) != place(need) || rank(need) < rank(*known)) known = &(*kept++ = need);
  }
  std::sort(needs.begin(), kept, [&](const Need& a, const Need& b) { return rank(a) < rank(b); });
  const auto same = [&](const Need& a, const Need& b) { return place(a) == place(b); };
  needs.erase(std::unique(needs.begin(), kept, same), needs.end());
}

Wait wait_for(const Rules& rules, const Need& need) {
  Wait wait;
  if (need.kind == Need::Kind::Hazard) {
    for_each_bit(rules.hazards[need.rule].counters, [&](unsigned counter) { wait.counts.at(counter) = 0; });
  } else {
    wait.counts.at(need.kind == Need::Kind::Event ? rules.events[need.rule].counter : need.rule) = need.count;
  }
  return wait;
}

std::vector<PlacedWait> waits_for(const Rules& rules, std::span<const Need> needs) {
  std::vector<PlacedWait> waits;
  for (const Need& need : needs) {
    if (waits.empty() || waits.back().before != need.before) waits.push_back({need.before, {}});
    waits.back().wait.tighten(wait_for(rules, need));
  }
  return waits;
}

}  // namespace wavesmith
