// Takes waits, no-ops and hints out of a program, and records what the waits made complete.

#include <algorithm>

#include "waits/needs.hpp"
#include "waits/opaque.hpp"

namespace wavesmith {
namespace {

bool is_nop(const Behaviour& behaviour) { return behaviour.is(Trait::nop) || behaviour.is(Trait::vector_nop); }
bool is_hint(const Behaviour& behaviour) { return behaviour.is(Trait::delay) || behaviour.is(Trait::clause); }
bool is_filler(const Behaviour& behaviour) {
  return behaviour.is(Trait::wait) || is_nop(behaviour) || is_hint(behaviour);
}

class Stripper {
 public:
  Stripper(const Facts& facts, const Paths& paths)
      : facts_(facts), program_(facts.program), paths_(paths), erased_(program_.code.size()) {
    for (unsigned counter = 0; counter < facts.rules.counters.size(); ++counter) {
      if (facts.rules.counters[counter].kept) kept_counters_ |= 1U << counter;
    }
  }

  // The waits that the given order lacks count as the author's: the order of the source is what they meant.
  Obligations run() {
    const CounterNeeds found = find_counter_needs(facts_, paths_);
    for (const Block& block : paths_.flow.blocks()) choose(block);
    for (const uint32_t index : found.foreign_waits) erased_[index] = false;
    for (const Paths::Node& node : paths_.nodes()) {
      if (paths_.is_entered_from_outside(node)) keep_unexplained_nops(paths_.block(node));
    }
    missing_ = waits_for(facts_.rules, found.needs);
    for (const Block& block : paths_.flow.blocks()) record(block);
    std::sort(result_.completions.begin(), result_.completions.end(), [](const auto& a, const auto& b) {
      return std::pair(a.operation, a.counter) < std::pair(b.operation, b.counter);
    });
    return std::move(result_);
  }

  [[nodiscard]] const std::vector<bool>& erased() const { return erased_; }

 private:
  // Decides on each run of fillers from the entries around it.
  void choose(const Block& block) {
    bool has_work = false;
    for (uint32_t index = block.begin; index < block.end; ++index) {
      // Raw data may be any instruction, with any hazard.
      if (facts_.is_directive(index, DirectiveKind::Data)) return;
      has_work |= facts_.is_machine(index) && !is_filler(facts_.behaviour(index));
    }
    // A block of fillers alone is padding, or a pause that is there for its own sake.
    if (!has_work) return;
    uint32_t run = block.begin;
    const Behaviour* previous = nullptr;
    for (uint32_t index = block.begin; index <= block.end; ++index) {
      const Behaviour* next = index < block.end ? &facts_.behaviour(index) : nullptr;
      if (next != nullptr && (next->shape.opcode == 0 || is_filler(*next))) continue;
      const auto beside = [&](Trait trait) {
        return (previous != nullptr && previous->is(trait)) || (next != nullptr && next->is(trait));
      };
      const bool ends_fragment = next == nullptr && (block.successors.empty() || block.end >= code_end_);
      for (; run < index; ++run) {
        erased_[run] = !ends_fragment && is_removable(run, beside(Trait::fence), beside(Trait::side_effects));
      }
      run = index + 1;
      previous = next;
    }
  }

  bool is_removable(uint32_t index, bool beside_fence, bool beside_side_effect) {
    const Behaviour& behaviour = facts_.behaviour(index);
    result_.had_clauses |= behaviour.is(Trait::clause);
    if (paths_.flow.pinned(index) || near_raw_code_[index]) return false;
    if (!behaviour.is(Trait::wait)) return is_hint(behaviour) || (is_nop(behaviour) && !beside_side_effect);
    const bool is_understood = facts_.wait(index).counters() != 0 && (facts_.named(index) & kept_counters_) == 0;
    return is_understood && !beside_fence;
  }

  // Near a fragment's or a function's start, a no-op that no pair of its instructions explains may be for something
  // before it.
  void keep_unexplained_nops(const Block& block) {
    const uint32_t begin = first_instruction(facts_, block);
    const uint32_t end = std::min(code_end_, begin + kMaxDistance);
    for (uint32_t index = begin; index < end; ++index) {
      if (!is_nop(facts_.behaviour(index)) || !erased_[index]) continue;
      bool is_explained = false;
      for (uint32_t first = begin; first < index; ++first) {
        for (uint32_t second = index + 1; second < std::min(code_end_, index + kMaxDistance); ++second) {
          is_explained |= hazard_distance(facts_, first, second) >= second - first - 1;
        }
      }
      erased_[index] = is_explained;
    }
  }

  // The operations of one block on one counter, by their indices after stripping.
  struct Queue {
    std::vector<std::pair<uint32_t, uint32_t>> ordered;  // with how many the counter had counted
    std::vector<uint32_t> unordered;
    size_t completed = 0;
    uint32_t issued = 0;
    unsigned staying = Wait::kAny;
  };

  void record(const Block& block) {
    for (Queue& queue : queues_) {
      queue.ordered.clear();
      queue.unordered.clear();
      queue.completed = queue.issued = 0;
      queue.staying = Wait::kAny;
    }
    uint32_t block_begin = kNone;
    for (uint32_t index = block.begin; index < block.end; ++index) {
      const Behaviour& behaviour = facts_.behaviour(index);
      // Removing fillers never moves a block's first instruction into another block.
      if (block_begin == kNone && behaviour.shape.opcode != 0) block_begin = position_;
      if (next_missing_ < missing_.size() && missing_[next_missing_].before == index) {
        const Wait& wait = missing_[next_missing_++].wait;
        complete(wait, wait.counters(), block_begin);
      }
      if (behaviour.is(Trait::wait)) complete(facts_.wait(index), facts_.named(index), block_begin);
      for_each_bit(behaviour.memory.counters, [&](unsigned counter) {
        Queue& queue = queues_[counter];
        ++queue.issued;
        if (has_bit(behaviour.memory.unordered, counter)) {
          queue.unordered.push_back(position_);
        } else {
          queue.ordered.emplace_back(position_, queue.issued);
        }
      });
      if (!erased_[index]) ++position_;
    }
  }

  void complete(const Wait& wait, CounterSet counters, uint32_t block_begin) {
    for_each_bit(counters, [&](unsigned number) {
      if (facts_.rules.counters[number].alu) return;
      const auto counter = static_cast<uint8_t>(number);
      const unsigned count = wait.counts[counter];
      Queue& queue = queues_[counter];
      for (; queue.completed < queue.ordered.size(); ++queue.completed) {
        const auto [operation, order] = queue.ordered[queue.completed];
        if (order + count > queue.issued) break;
        result_.completions.push_back({operation, position_, counter});
      }
      if (count == 0) {
        for (const uint32_t operation : queue.unordered) result_.completions.push_back({operation, position_, counter});
        queue.unordered.clear();
      }
      if (const unsigned staying = count - std::min(count, queue.issued); staying < queue.staying) {
        queue.staying = staying;
        result_.inherited.push_back({block_begin, position_, counter, static_cast<uint8_t>(staying)});
      }
    });
  }

  const Facts& facts_;
  const Program& program_;
  const Paths& paths_;
  std::vector<bool> erased_;
  std::vector<bool> near_raw_code_ = near_raw_code(facts_);
  uint32_t code_end_ = end_of_code(program_);
  CounterSet kept_counters_ = 0;
  std::vector<PlacedWait> missing_;
  size_t next_missing_ = 0;
  std::array<Queue, kMaxCounters> queues_;
  uint32_t position_ = 0;  // the index that the current entry will have
  Obligations result_;
};

}  // namespace

Obligations strip_waits(Program& program) {
  Analysis analysis(program);
  return strip_waits(program, analysis);
}

Obligations strip_waits(Program& program, Analysis& analysis) {
  if (!analysis.banks.empty()) {
    raise_banks(program);
    analysis.update();
  }
  Stripper stripper(analysis.facts, analysis.paths);
  Obligations obligations = stripper.run();
  program.edit(stripper.erased(), {});
  analysis.update();
  return obligations;
}

}  // namespace wavesmith
