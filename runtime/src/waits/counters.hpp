// What is in flight on each counter at one point of a program.
#pragma once

#include <array>
#include <bitset>
#include <vector>

#include "waits/branches.hpp"
#include "waits/facts.hpp"

namespace wavesmith {

// Registers, or an LDS buffer, that an unfinished operation holds. One that holds nothing only shows that it is there.
struct Holding {
  Half half = Half::Whole;
  bool unwatched = false;  // it was issued in a loop that never waits for its counter
  bool writes = false;
  uint8_t count = 0;
  Location first = 0;
  uint16_t event = 0;

  [[nodiscard]] uint64_t key() const { return std::bit_cast<uint64_t>(*this); }
};

struct Pending : Holding {
  uint32_t source;    // only for messages
  int32_t order;      // how many the counter had counted with it, from the start of the block
  Outcomes outcomes;  // of every path that it came by

  friend bool operator==(const Pending& a, const Pending& b) {
    return a.key() == b.key() && a.order == b.order && a.outcomes == b.outcomes;
  }
};

// What holds on any path into a block.
struct InFlight {
  std::vector<Pending> pending;                   // between blocks: by key, and then the youngest first
  std::bitset<kFirstVgpr> marked;                 // scalar registers, for events with `after`
  std::array<uint8_t, kMaxCounters> spaces = {};  // what each counter's operations may read, and above that write
  EventSet watched = 0;                           // the author's own wait has completed such an access to LDS
  CounterSet foreign = 0;                         // may still count something from before the fragment
  bool software_scheduled = false;
  bool reached = false;  // by a path whose branches agree with each other
  Outcomes outcomes;

  // `taken` holds on the way from `other`, so what is in flight only when it does not is left behind.
  // Of each kind of entry only the youngest is kept, which is the hardest to wait for, and one more for
  // the paths on which a branch may yet show that the youngest is not there.
  void add(const InFlight& other, Outcomes taken = {});
  void clear();
  void settle() {}  // add() leaves nothing to do
  friend bool operator==(const InFlight&, const InFlight&) = default;
};

// An InFlight as one block runs.
class Counters {
 public:
  explicit Counters(const Rules& rules);

  void enter(InFlight&& entry);
  InFlight leave();

  // Counts one instruction's events.
  void count(EventSet events, const MemoryUse& memory);
  void hold(const Pending& entry);
  void drop(EventSet events);
  // Gives the events that lost their hold on all of LDS.
  EventSet wait(unsigned counter, unsigned count);

  [[nodiscard]] EventSet live() const { return live_; }
  [[nodiscard]] bool is_idle(unsigned counter) const { return (live_ & events_[counter]) == 0; }
  [[nodiscard]] bool is_ordered(unsigned counter) const;
  [[nodiscard]] int32_t issued(unsigned counter) const { return issued_[counter]; }
  // Every operation up to this order is complete.
  [[nodiscard]] int32_t done(unsigned counter) const { return done_[counter]; }
  // The weakest count that completes the operation of this order.
  [[nodiscard]] uint8_t count_for(unsigned counter, int32_t order) const;

  [[nodiscard]] const Footprint& held() const { return held_; }
  // The events that may hold a register in a way that conflicts with the use. forget() is for when none does.
  [[nodiscard]] EventSet suspects(const Use& use) const;
  void forget(const Use& use, EventSet events);

  InFlight state;

 private:
  void sort();
  void note(const Pending& entry);
  template <typename Test>
  void erase(Test is_complete);

  const Rules& rules_;
  std::array<EventSet, kMaxCounters> events_ = {};
  std::array<EventSet, kMaxCounters> completes_ = {};  // the events of other counters that its waits cover
  std::array<EventSet, kMaxEvents> same_queue_ = {};
  std::array<int32_t, kMaxCounters> issued_ = {};
  std::array<int32_t, kMaxCounters> done_ = {};
  EventSet live_ = 0;
  size_t sorted_size_ = 0;  // of state.pending, when it was last put in order
  // Filters that spare most instructions a search. They may name too many events, never too few.
  Footprint held_;
  std::vector<EventSet> writers_;
  std::vector<EventSet> holders_;
};

}  // namespace wavesmith
