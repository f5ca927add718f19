#include "waits/obligations.hpp"

#include <algorithm>

namespace wavesmith {

ObligationKeeper::ObligationKeeper(const Facts& facts, const Obligations& obligations, std::span<const uint32_t> origin)
    : facts_(facts), obligations_(obligations), origin_(origin), first_completion_(origin.size(), kNone) {
  for (size_t number = obligations.completions.size(); number-- > 0;) {
    first_completion_.at(obligations.completions[number].operation) = number;
  }
}

void ObligationKeeper::enter(const Block& block, const Counters& counters) {
  debts_.clear();
  begin_ = block.begin;
  exit_ = block.end;
  while (exit_ > block.begin && !facts_.is_machine(exit_ - 1)) --exit_;
  if (exit_ > block.begin && leaves_block(facts_.behaviour(exit_ - 1).opcode)) --exit_;
  const std::vector<Obligations::Inherited>& all = obligations_.inherited;
  auto next =
      std::partition_point(all.begin(), all.end(), [&](const auto& one) { return one.block_begin < block.begin; });
  for (; next != all.end() && next->block_begin < block.end; ++next) {
    if (counters.is_idle(next->counter)) continue;
    const uint8_t spaces = counters.state.spaces.at(next->counter);
    const MemoryUse memory{static_cast<uint8_t>(spaces & kAllSpaces), static_cast<uint8_t>(spaces >> 4U)};
    owe({kNone, next->before, -int32_t{next->staying}, next->counter, memory});
  }
}

// Far more than any counter holds are never owed apart: the two oldest of a counter become one.
void ObligationKeeper::owe(const Debt& debt) {
  constexpr size_t kMostDebts = 256;
  debts_.push_back(debt);
  if (debts_.size() <= kMostDebts) return;
  const auto is_same = [&](const Debt& other) { return other.counter == debt.counter; };
  const auto oldest = std::find_if(debts_.begin(), debts_.end(), is_same);
  const auto next = std::find_if(oldest + 1, debts_.end(), is_same);
  if (next == debts_.end()) return;
  next->operation = kNone;
  next->before = std::min(next->before, oldest->before);
  next->order = std::max(next->order, oldest->order);
  next->memory.reads |= oldest->memory.reads;
  next->memory.writes |= oldest->memory.writes;
  debts_.erase(oldest);
}

bool ObligationKeeper::settles_all(uint32_t index) const {
  const Behaviour& behaviour = facts_.behaviour(index);
  return behaviour.is(Trait::barrier) || behaviour.is(Trait::anchor) || facts_.is_directive(index, DirectiveKind::Data);
}

bool ObligationKeeper::may_be_due(uint32_t index, const Counters& counters) {
  if (index > exit_) return false;
  if (index > begin_) {
    const uint32_t issued = index - 1;
    const std::vector<Obligations::Completion>& all = obligations_.completions;
    for (size_t at = first_completion_[origin_[issued]]; at < all.size() && all[at].operation == origin_[issued];
         ++at) {
      owe({issued, all[at].before, counters.issued(all[at].counter), all[at].counter, facts_.behaviour(issued).memory});
    }
  }
  return !debts_.empty() && (index == exit_ || facts_.behaviour(index).shape.spaces != 0 || settles_all(index));
}

bool ObligationKeeper::conflicts(const Debt& debt, uint32_t index) const {
  if (!debt.memory.conflicts_with(facts_.behaviour(index).memory)) return false;
  if (debt.operation == kNone) return true;
  const std::span<const MemoryToken> first = facts_.tokens(debt.operation);
  const std::span<const MemoryToken> second = facts_.tokens(index);
  const auto same = [](const MemoryToken& a, const MemoryToken& b) { return a.id == b.id; };
  return first.empty() || second.empty() ||
         std::find_first_of(first.begin(), first.end(), second.begin(), second.end(), same) != first.end();
}

Wait ObligationKeeper::due(uint32_t index, const Counters& counters) {
  Wait wait;
  const bool all = index == exit_ || settles_all(index);
  std::erase_if(debts_, [&](const Debt& debt) {
    if (debt.order <= counters.done(debt.counter) || counters.is_idle(debt.counter)) return true;
    if (index != exit_ && (origin_[index] < debt.before || !(all || conflicts(debt, index)))) return false;
    wait.counts.at(debt.counter) = std::min(wait.counts.at(debt.counter), counters.count_for(debt.counter, debt.order));
    return true;
  });
  return wait;
}

}  // namespace wavesmith
