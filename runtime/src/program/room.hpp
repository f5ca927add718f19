// Growing the arrays that hold an entry for each instruction.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <iterator>

namespace wavesmith {

// A very large array would spend a third of the time on faulting in small pages.
template <class Vector>
[[gnu::noinline]] void reserve(Vector& vector, size_t capacity) {
  constexpr uintptr_t kHugePage = 2 << 20;
  Vector larger;
  larger.reserve(capacity);
  const uintptr_t start = (reinterpret_cast<uintptr_t>(larger.data()) + kHugePage - 1) & -kHugePage;
  const auto end = reinterpret_cast<uintptr_t>(larger.data() + capacity);
  if (end > start + 2 * kHugePage) madvise(reinterpret_cast<void*>(start), (end - start) & -kHugePage, MADV_HUGEPAGE);
  larger.insert(larger.end(), std::move_iterator(vector.begin()), std::move_iterator(vector.end()));
  vector.swap(larger);
}

template <class Vector>
void make_room(Vector& vector, size_t more) {
  if (more > vector.capacity() - vector.size()) reserve(vector, std::max(vector.size() + more, 2 * vector.capacity()));
}

}  // namespace wavesmith
