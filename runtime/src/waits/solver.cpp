#include "waits/solver.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace wavesmith {
namespace {

constexpr uint32_t kPart = 2048;

}  // namespace

void Worklist::start_part(uint32_t first) {
  next_ = part_begin_ = first;
  next_part_ = part_end_ = std::min(first + kPart, end_);
}

uint32_t Worklist::take() {
  for (;;) {
    if (auto* found = static_cast<uint8_t*>(std::memchr(dirty_.data() + (next_ - begin_), 1, part_end_ - next_))) {
      *found = 0;
      next_ = begin_ + (found - dirty_.data()) + 1;
      return next_ - 1;
    }
    const uint32_t first = next_part_ != end_ ? next_part_ : std::exchange(next_round_, kNone);
    if (first == kNone) return kNone;
    start_part(first);
  }
}

void Worklist::add(uint32_t node) {
  if (node >= end_) return;
  dirty_[node - begin_] = 1;
  if (node >= next_) return;
  uint32_t& restart = node + kPart >= part_begin_ ? next_part_ : next_round_;
  restart = std::min(restart, node);
}

}  // namespace wavesmith
