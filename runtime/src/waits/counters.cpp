#include "waits/counters.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace wavesmith {

namespace {

constexpr auto is_before = [](const Pending& a, const Pending& b) {
  return a.key() != b.key() ? a.key() < b.key() : std::pair(b.order, a.source) < std::pair(a.order, b.source);
};

// Merges a second sorted run into the first, and thins them as InFlight::add() says. It comes by way of `taken`.
void merge(std::vector<Pending>& merged, std::span<const Pending> second, Outcomes taken) {
  // This only makes room ahead of the first run, which is then read and overwritten in one pass.
  merged.insert(merged.begin(), second.begin(), second.end());
  const std::span<const Pending> first = std::span(merged).subspan(second.size());
  auto end = merged.begin();
  unsigned alike = 0;
  const auto keep = [&](const Pending& entry) {
    if (alike == 0 || end[-1].key() != entry.key()) {
      alike = 0;
    } else if (alike == 2 || end[-1].order == entry.order) {
      return end[-1].outcomes.keep_common(entry.outcomes);
    } else if (end[-1].outcomes.follow_from(entry.outcomes)) {
      return;
    }
    *end++ = entry;
    ++alike;
  };
  auto next = first.begin();
  for (Pending entry : second) {
    if (entry.outcomes.contradicts(taken)) continue;
    entry.outcomes.learn(taken);
    while (next != first.end() && !is_before(entry, *next)) keep(*next++);
    keep(entry);
  }
  while (next != first.end()) keep(*next++);
  merged.erase(end, merged.end());
}

}  // namespace

void InFlight::clear() {
  std::vector<Pending> kept = std::move(pending);
  *this = {};
  pending = std::move(kept);
  pending.clear();
}

void InFlight::add(const InFlight& other, Outcomes taken) {
  if (!other.reached || other.outcomes.contradicts(taken)) return;
  // Most paths that meet have the same in flight, as do the returns from one call.
  const auto is_same = [](const Pending& a, const Pending& b) { return a == b && a.source == b.source; };
  if (!taken.is_empty() || !std::ranges::equal(pending, other.pending, is_same)) merge(pending, other.pending, taken);
  Outcomes arriving = other.outcomes;
  arriving.learn(taken);
  if (std::exchange(reached, true)) arriving.keep_common(outcomes);
  outcomes = arriving;
  marked |= other.marked;
  for (size_t counter = 0; counter < kMaxCounters; ++counter) spaces[counter] |= other.spaces[counter];
  watched |= other.watched;
  foreign |= other.foreign;
  software_scheduled |= other.software_scheduled;
}

Counters::Counters(const Rules& rules) : rules_(rules), writers_(kLocations), holders_(kLocations) {
  for (unsigned number = 0; number < rules.events.size(); ++number) {
    const Event& event = rules.events[number];
    events_.at(event.counter) |= 1U << number;
    if (event.completed_by != kAbsent) completes_.at(event.completed_by) |= 1U << number;
    for (unsigned other = 0; other < rules.events.size(); ++other) {
      if (event.queue != kAbsent && event.queue == rules.events[other].queue) same_queue_.at(number) |= 1U << other;
    }
  }
}

void Counters::enter(InFlight&& entry) {
  state = std::move(entry);
  issued_.fill(0);
  done_.fill(std::numeric_limits<int32_t>::min());
  live_ = 0;
  held_ = {};
  sorted_size_ = state.pending.size();
  for (const Pending& pending : state.pending) note(pending);
}

// New entries are few, and follow those that are in order.
void Counters::sort() {
  std::vector<Pending>& pending = state.pending;
  const auto fresh = std::is_sorted_until(pending.begin(), pending.end(), is_before);
  if (fresh == pending.end()) return;
  std::sort(fresh, pending.end(), is_before);
  std::inplace_merge(pending.begin(), fresh, pending.end(), is_before);
}

InFlight Counters::leave() {
  sort();
  for (Pending& pending : state.pending) {
    const unsigned counter = rules_.events[pending.event].counter;
    pending.order = std::max(pending.order - issued_[counter], -int32_t{rules_.counters[counter].max});
  }
  return std::move(state);
}

void Counters::note(const Pending& entry) {
  live_ |= 1U << entry.event;
  if (entry.first >= kFirstBuffer) return;
  held_.add(entry.first, entry.count, entry.writes);
  for (unsigned location = entry.first; location < entry.first + entry.count; ++location) {
    holders_[location] |= 1U << entry.event;
    writers_[location] |= EventSet{entry.writes} << entry.event;
  }
}

void Counters::count(EventSet events, const MemoryUse& memory) {
  CounterSet counters = 0;
  for_each_bit(events, [&](unsigned event) { counters |= 1U << rules_.events[event].counter; });
  for_each_bit(counters, [&](unsigned counter) {
    ++issued_[counter];
    state.spaces[counter] |= memory.reads | memory.writes << 4U;
  });
  constexpr size_t kSlack = 64;
  if (state.pending.size() <= 2 * sorted_size_ + kSlack) return;
  sort();
  merge(state.pending, {}, {});
  sorted_size_ = state.pending.size();
}

void Counters::hold(const Pending& entry) {
  state.pending.push_back(entry);
  note(entry);
}

template <typename Test>
void Counters::erase(Test is_complete) {
  std::erase_if(state.pending, is_complete);
  sorted_size_ = std::min(sorted_size_, state.pending.size());
  live_ = 0;
  for (const Pending& pending : state.pending) live_ |= 1U << pending.event;
}

void Counters::drop(EventSet events) {
  if ((events & live_) != 0) erase([&](const Pending& pending) { return has_bit(events, pending.event); });
}

bool Counters::is_ordered(unsigned counter) const {
  const EventSet events = live_ & events_[counter];
  return events == 0 || (events & ~same_queue_[std::countr_zero(events)]) == 0;
}

uint8_t Counters::count_for(unsigned counter, int32_t order) const {
  return is_ordered(counter) ? std::min(issued_[counter] - order, rules_.counters[counter].max - 1) : 0;
}

EventSet Counters::wait(unsigned counter, unsigned count) {
  if (count == 0) state.foreign &= ~(1U << counter);
  if (count != 0 && !is_ordered(counter)) return 0;
  const int32_t last = issued_[counter] - static_cast<int32_t>(count);
  done_[counter] = std::max(done_[counter], last);
  if (is_idle(counter)) return 0;
  EventSet released = 0;
  erase([&](const Pending& pending) {
    const bool complete = has_bit(events_[counter], pending.event) && pending.order <= last;
    if (complete && pending.count == kBuffers) released |= 1U << pending.event;
    return complete;
  });
  if (live_ == 0) held_ = {};
  if (is_idle(counter)) state.spaces[counter] = 0;
  // Another counter keeps step with this one while it counts nothing else.
  for_each_bit(completes_[counter] & live_, [&](unsigned event) {
    const unsigned other = rules_.events[event].counter;
    if ((live_ & events_[other] & ~completes_[counter]) == 0) wait(other, count);
    if (count == 0) drop(1U << event);
  });
  return released;
}

EventSet Counters::suspects(const Use& use) const {
  if (use.first >= kFirstBuffer) return live_;
  const std::vector<EventSet>& filter = use.writes() ? holders_ : writers_;
  EventSet found = 0;
  for (unsigned location = use.first; location < use.first + use.count; ++location) found |= filter[location];
  return found & live_;
}

void Counters::forget(const Use& use, EventSet events) {
  if (use.first >= kFirstBuffer) return;
  for (unsigned location = use.first; location < use.first + use.count; ++location) {
    writers_[location] &= ~events;
    if (use.writes()) holders_[location] &= ~events;
  }
}

}  // namespace wavesmith
