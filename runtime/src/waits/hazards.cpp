// One driver for every hazard rule. A window holds the recent instructions whose rules are still open.

#include <algorithm>
#include <optional>

#include "waits/needs.hpp"
#include "waits/solver.hpp"

namespace wavesmith {
namespace {

// A byte for each clock, so that one addition advances them all.
class Ages {
 public:
  static constexpr Ages ticks(unsigned clocks, unsigned wait_states) {
    const uint32_t each = (clocks * 0x204081U) & kOnes;
    return Ages(each + (each & 1U) * (wait_states - 1));
  }

  constexpr Ages() = default;
  unsigned operator[](unsigned clock) const { return word_ >> 8 * clock & 0xffU; }

  // Each stops at kMaxDistance.
  void advance(Ages by) {
    static_assert(kMaxDistance == 32 && kLongestNop < kMaxDistance);
    word_ += by.word_;
    const uint32_t full = word_ & kOnes * kMaxDistance;
    word_ &= ~(full - (full >> 5U));
  }
  void keep_least(Ages other) {
    const uint32_t not_less = (((word_ | kOnes << 7U) - other.word_) >> 7U & kOnes) * 0xffU;
    word_ = (word_ & ~not_less) | (other.word_ & not_less);
  }
  friend bool operator==(Ages, Ages) = default;

 private:
  static constexpr uint32_t kOnes = 0x01010101;
  static_assert(kMaxClocks == 4);

  explicit constexpr Ages(uint32_t word) : word_(word) {}

  uint32_t word_ = 0;
};

struct Open {
  HazardSet rules = 0;
  HazardSet unarmed = 0;  // those that still await their `through` instruction
  uint32_t source = 0;
  Ages ages = {};
  uint32_t newer = kNone;  // for PairTest::NewerSource, the later write that it is paired with
  uint8_t age_at_newer = 0;
  uint8_t length = 0;

  friend bool operator==(const Open&, const Open&) = default;
};

struct Window {
  std::vector<Open> open;

  void clear() { open.clear(); }
  void add(const Window& other) { open.insert(open.end(), other.open.begin(), other.open.end()); }

  // Of several ways here from one instruction, the shortest counts.
  void settle() {
    const auto key = [](const Open& entry) {
      return std::tuple(entry.source, entry.unarmed, entry.newer, entry.age_at_newer);
    };
    std::sort(open.begin(), open.end(), [&](const Open& a, const Open& b) { return key(a) < key(b); });
    size_t kept = 0;
    for (const Open& entry : open) {
      if (kept == 0 || key(open[kept - 1]) != key(entry)) open[kept++] = entry;
      open[kept - 1].rules |= entry.rules;
      open[kept - 1].ages.keep_least(entry.ages);
    }
    open.resize(kept);
  }

  friend bool operator==(const Window&, const Window&) = default;
};

template <typename Test>
bool any_pair(const Facts& facts, uint32_t first, uint32_t second, Test test) {
  for (const Use& a : facts.uses(first)) {
    for (const Use& b : facts.uses(second)) {
      if (a.overlaps(b) && test(a, b)) return true;
    }
  }
  return false;
}

bool shares_registers(const Facts& facts, const Hazard& hazard, uint32_t first, uint32_t second) {
  const Pattern& one = facts.rules.patterns[hazard.first];
  const Pattern& other = facts.rules.patterns[hazard.second];
  if (one.kinds == 0 || other.kinds == 0) return true;
  return facts.may_depend(first, second) && any_pair(facts, first, second, [&](const Use& a, const Use& b) {
           return a.fits(one) && b.fits(other) && (((a.kinds & one.kinds) | (b.kinds & other.kinds)) & kWriting) != 0;
         });
}

bool accumulates_in_place(const Facts& facts, uint32_t first, uint32_t second) {
  return any_pair(facts, first, second, [](const Use& a, const Use& b) {
    return a.writes() && b.role == kAccumulator && a.first == b.first && a.count == b.count;
  });
}

bool overwrites_source(const Facts& facts, uint32_t reader, uint32_t writer) {
  return facts.may_depend(reader, writer) && any_pair(facts, reader, writer, [](const Use& a, const Use& b) {
           return (a.kinds & kReading) != 0 && b.writes() && a.first < kFirstBuffer;
         });
}

// A run is replayed as a whole, so once it holds a load its sources, and the memory that it read, must not change.
bool spoils_replay(const Facts& facts, uint32_t first, uint32_t second, std::span<const Open> window, unsigned rule) {
  const auto has_result = [&](uint32_t index) {
    return (facts.behaviour(index).shape.kinds & kWriting & ~either(File::Lds)) != 0;
  };
  if (has_result(first) && (facts.behaviour(second).memory.writes != 0 || overwrites_source(facts, first, first) ||
                            overwrites_source(facts, second, second))) {
    return true;
  }
  return overwrites_source(facts, first, second) &&
         (has_result(first) || std::any_of(window.begin(), window.end(), [&](const Open& entry) {
            return has_bit(entry.rules, rule) && has_result(entry.source);
          }));
}

// A second source was written after the rule's `through` instruction, soon after the first and shortly before its use.
constexpr unsigned kMostBetweenWrites = 3;
constexpr unsigned kMostBeforeUse = 4;

bool has_newer_source(const Facts& facts, const Hazard& hazard, const Open& first, uint32_t second) {
  return first.newer != kNone && first.ages[hazard.clock] <= first.age_at_newer + kMostBeforeUse &&
         shares_registers(facts, hazard, first.newer, second);
}

bool applies(const Facts& facts, unsigned rule, const Open& first, uint32_t second, std::span<const Open> window) {
  const Behaviour& one = facts.behaviour(first.source);
  const Behaviour& other = facts.behaviour(second);
  const auto holds = [&](PairTest test) {
    switch (test) {
      case PairTest::SameId:
        return one.shape.id == other.shape.id;
      case PairTest::SameOpcode:
        return one.shape.opcode == other.shape.opcode;
      case PairTest::SameShape:
        return one.length == other.length && accumulates_in_place(facts, first.source, second);
      case PairTest::Chained:
        return one.shape.opcode == other.shape.opcode && one.length == other.length &&
               accumulates_in_place(facts, first.source, second);
      case PairTest::Replay:
        return spoils_replay(facts, first.source, second, window, rule);
      case PairTest::NewerSource:
        return has_newer_source(facts, facts.rules.hazards[rule], first, second);
      default:
        return false;
    }
  };
  const Hazard& hazard = facts.rules.hazards[rule];
  return shares_registers(facts, hazard, first.source, second) && !holds(hazard.unless_pair) &&
         (hazard.pair == PairTest::None || holds(hazard.pair));
}

class HazardWalk {
 public:
  HazardWalk(const Facts& facts, const Paths& paths, std::span<const PlacedWait> planned, bool cautious)
      : facts_(facts), rules_(facts.rules), paths_(paths), planned_(planned), cautious_(cautious) {
    const Target& target = facts.program.target();
    for (const Trait trait : {Trait::wait, Trait::vector_move, Trait::vector_nop, Trait::nop}) {
      cures_.emplace_back(target, Shape{instruction_with(target, trait).opcode});
    }
    for (unsigned number = 0; number < rules_.hazards.size(); ++number) index_rule(number);
    for (const Behaviour& behaviour : facts.behaviours()) possible_ |= behaviour.suffers;
    for (const Paths::Node& node : paths.nodes()) possible_ |= node.leave == Paths::Leave::Unknown ? ~HazardSet{0} : 0;
  }

  void visit(const Paths::Node& node, Window& window, std::vector<Need>& needs) {
    open_.swap(window.open);
    armed_ = ~HazardSet{0};
    const Block& block = paths_.block(node);
    auto planned = std::partition_point(planned_.begin(), planned_.end(),
                                        [&](const PlacedWait& wait) { return wait.before < block.begin; });
    const auto next_planned = [&] { return planned != planned_.end() ? planned->before : kNone; };
    const bool leaves = cautious_ ? node.leave != Paths::Leave::No : node.leave == Paths::Leave::Unknown;
    const uint32_t leaving = leaves ? block.end - 1 : kNone;
    for (uint32_t index = block.begin, waiting = next_planned(); index < block.end; ++index) {
      const Behaviour& behaviour = facts_.behaviour(index);
      if (index == waiting) {
        if (behaviour.shape.opcode != 0) pass_wait(planned->wait);
        ++planned;
        waiting = next_planned();
      }
      if (behaviour.shape.opcode == 0) continue;
      const bool unknown_target = index == leaving;
      while (unknown_target || is_threatened(index)) {
        const std::optional<Need> need = find_need(index, unknown_target);
        if (!need) break;
        needs.push_back(*need);
        pass_cure(*need);
      }
      if (behaviour.is(Trait::wait)) close(cured_by(facts_.wait(index)));
      pass(behaviour, facts_.wait_states(index));
      const HazardSet opens = behaviour.opens & possible_;
      for_each_bit(opens & paired_, [&](unsigned rule) { pair_with(index, rule); });
      if (opens == 0) continue;
      Open& entry = open_.emplace_back();
      armed_ |= entry.rules = opens;
      entry.unarmed = opens & need_arming_;
      entry.source = index;
      entry.length = behaviour.length;
    }
    if (node.leave != Paths::Leave::No) open_.clear();
    open_.swap(window.open);
  }

 private:
  void index_rule(unsigned number) {
    const Hazard& hazard = rules_.hazards[number];
    const HazardSet bit = HazardSet{1} << number;
    if (hazard.through != 0) need_arming_ |= bit;
    if (hazard.pair == PairTest::NewerSource) paired_ |= bit;
    if (rules_.patterns[hazard.first].kinds == 0 || rules_.patterns[hazard.second].kinds == 0) unrelated_ |= bit;
    for (size_t length = 0; length < kLengths; ++length) {
      for (size_t clock = 0; clock < kMaxClocks; ++clock) {
        const unsigned limit = clock == hazard.clock ? hazard.distance.at(length) : hazard.or_after.at(clock);
        for (unsigned age = limit; age <= kMaxDistance; ++age) expired_.at(length).at(clock).at(age) |= bit;
      }
    }
  }

  [[nodiscard]] HazardSet cured_by(const Wait& wait) const {
    CounterSet zero = 0;
    for (unsigned counter = 0; counter < kMaxCounters; ++counter)
      zero |= unsigned{wait.counts[counter] == 0} << counter;
    HazardSet cured = 0;
    for (unsigned number = 0; zero != 0 && number < rules_.hazards.size(); ++number) {
      const CounterSet wanted = rules_.hazards[number].counters;
      cured |= HazardSet{wanted != 0 && (wanted & ~zero) == 0} << number;
    }
    return cured;
  }

  // Paired as they run, since after a join the two could have come by different paths.
  void pair_with(uint32_t index, unsigned rule) {
    const auto replaces = [](const Use& a, const Use& b) {
      return a.writes() && b.writes() && a.first >= kFirstVgpr && a.first == b.first && a.count <= b.count;
    };
    for (size_t number = open_.size(); number-- > 0;) {
      const Open entry = open_[number];
      const uint8_t age = entry.ages[rules_.hazards[rule].clock];
      if (any_pair(facts_, entry.source, index, replaces) && !facts_.behaviour(index).is(Trait::indexed)) {
        open_[number].rules &= ~(HazardSet{1} << rule);
      } else if (has_bit(entry.rules & ~entry.unarmed, rule) && entry.newer == kNone && age <= kMostBetweenWrites) {
        open_.push_back({HazardSet{1} << rule, 0, entry.source, entry.ages, index, age, entry.length});
      }
    }
  }

  void close(HazardSet rules) {
    for (Open& entry : open_) entry.rules &= ~rules;
  }

  void pass(const Behaviour& behaviour, unsigned wait_states) {
    const Ages ticks = Ages::ticks(behaviour.clocks, wait_states);
    auto kept = open_.begin();
    HazardSet armed = 0;
    for (const Open& entry : open_) {
      Ages ages = entry.ages;
      ages.advance(ticks);
      HazardSet rules = entry.rules & ~behaviour.closes;
      for (unsigned clock = 0; clock < kMaxClocks; ++clock) rules &= ~expired_[entry.length][clock][ages[clock]];
      const HazardSet unarmed = entry.unarmed & rules & ~behaviour.passes_through;
      *kept = {rules, unarmed, entry.source, ages, entry.newer, entry.age_at_newer, entry.length};
      kept += rules != 0 ? 1 : 0;
      armed |= rules & ~unarmed;
    }
    armed_ = armed;
    open_.erase(kept, open_.end());
  }

  void pass_wait(const Wait& wait) {
    close(cured_by(wait));
    pass(cures_[static_cast<size_t>(Cure::Wait)], 1);
  }

  void pass_cure(const Need& need) {
    const Cure cure = rules_.hazards[need.rule].cure;
    if (cure == Cure::Wait) return pass_wait(wait_for(rules_, need));
    for (unsigned count = 0; count < need.count; ++count) pass(cures_[static_cast<size_t>(cure)], 1);
  }

  [[nodiscard]] unsigned missing(unsigned rule, const Open& entry, unsigned spared) const {
    const Hazard& hazard = rules_.hazards[rule];
    const unsigned distance = hazard.distance.at(entry.length);
    if (hazard.cure == Cure::Wait || has_bit(cures_[static_cast<size_t>(hazard.cure)].closes, rule)) return 1;
    return distance - entry.ages[hazard.clock] - (hazard.clock == 0 ? spared : 0);
  }

  // The rules that may hold an instruction back.
  [[nodiscard]] HazardSet threats(const Open& entry, uint32_t index) const {
    const HazardSet rules = entry.rules & ~entry.unarmed & facts_.behaviour(index).suffers;
    return rules == 0 || facts_.may_depend(entry.source, index) ? rules : rules & unrelated_;
  }

  [[nodiscard]] bool is_threatened(uint32_t index) const {
    return (armed_ & facts_.behaviour(index).suffers) != 0 &&
           std::any_of(open_.begin(), open_.end(), [&](const Open& entry) { return threats(entry, index) != 0; });
  }

  // The need whose cure comes first, and of those the greatest. An unknown target may hold any instruction.
  [[nodiscard]] std::optional<Need> find_need(uint32_t index, bool unknown_target) const {
    const Behaviour& behaviour = facts_.behaviour(index);
    std::optional<Need> worst;
    const auto offer = [&](const Open& entry, unsigned rule, bool at_target) {
      const auto count = static_cast<uint8_t>(missing(rule, entry, at_target ? 1 : 0));
      const auto rank = [&](unsigned which, int ticks) { return std::pair(rules_.hazards[which].cure, -ticks); };
      if (count != 0 && (!worst || rank(rule, count) <= rank(worst->rule, worst->count))) {
        worst = {index, entry.source, Need::Kind::Hazard, static_cast<uint8_t>(rule), count, at_target};
      }
    };
    for (const Open& entry : open_) {
      if (unknown_target)
        for_each_bit(entry.rules & ~behaviour.closes & ~behaviour.opens,
                     [&](unsigned rule) { offer(entry, rule, true); });
      for_each_bit(threats(entry, index), [&](unsigned rule) {
        if (applies(facts_, rule, entry, index, open_)) offer(entry, rule, false);
      });
    }
    return worst;
  }

  const Facts& facts_;
  const Rules& rules_;
  const Paths& paths_;
  std::span<const PlacedWait> planned_;
  bool cautious_;
  std::vector<Behaviour> cures_;  // by Cure
  std::vector<Open> open_;
  HazardSet armed_ = 0;     // at least the rules that some open entry has armed
  HazardSet possible_ = 0;  // the rules whose second instruction may occur at all
  HazardSet need_arming_ = 0;
  HazardSet paired_ = 0;
  HazardSet unrelated_ = 0;  // rules that need no shared register
  std::array<std::array<std::array<HazardSet, kMaxDistance + 1>, kMaxClocks>, kLengths> expired_ = {};
};

}  // namespace

std::vector<Need> find_hazard_needs(const Facts& facts, const Paths& paths, std::span<const PlacedWait> planned,
                                    bool cautious) {
  HazardWalk walk(facts, paths, planned, cautious);
  std::vector<Need> needs = solve<Window, Need>(paths, [&](auto&... arguments) { walk.visit(arguments...); });
  sort_needs(needs);
  return needs;
}

unsigned hazard_distance(const Facts& facts, uint32_t first, uint32_t second) {
  const Behaviour& trigger = facts.behaviour(first);
  unsigned most = 0;
  for_each_bit(trigger.opens & facts.behaviour(second).suffers, [&](unsigned rule) {
    const Hazard& hazard = facts.rules.hazards[rule];
    if (hazard.through != 0 || !applies(facts, rule, {.source = first, .length = trigger.length}, second, {})) return;
    // Any instruction of another kind ends a run, and a rule with no distance asks for one that ends it.
    const unsigned distance = hazard.distance.at(trigger.length);
    most = std::max(most, hazard.pair == PairTest::Replay || distance == kAbsent ? 1 : distance);
  });
  return most;
}

}  // namespace wavesmith
