// Memory for records, under the GIL. They are small and come by the million, and a tree is walked in the order in which
// it was built. So blocks of one size share a slab, and a slab that has emptied is handed out from its start again.
#pragma once

#include <array>
#include <cstdint>
#include <new>
#include <utility>

namespace wavesmith::rocisa {

constexpr size_t kWord = sizeof(void*);

struct Slab {
  static constexpr size_t kBytes = 32768;
  static constexpr size_t kLargestBlock = 256;
  // By block size: the slabs that have room.
  static inline std::array<Slab*, kLargestBlock / kWord + 1> open{};

  Slab* next = nullptr;
  void* freed = nullptr;
  uint32_t used_bytes = sizeof(Slab);
  uint32_t live = 0;

  [[nodiscard]] bool is_full(size_t bytes) const { return freed == nullptr && used_bytes + bytes > kBytes; }
};

// Aligning a block wastes up to as much again, so slabs are cut from larger ones.
inline Slab* new_slab() {
  constexpr size_t kBlockBytes = 32 * Slab::kBytes;
  static char* block = nullptr;
  static size_t used = kBlockBytes;
  if (used == kBlockBytes) {
    block = static_cast<char*>(::operator new(kBlockBytes, std::align_val_t{Slab::kBytes}));
    used = 0;
  }
  return new (block + std::exchange(used, used + Slab::kBytes)) Slab;
}

inline void* allocate(size_t bytes) {
  if (bytes > Slab::kLargestBlock) return ::operator new(bytes);
  Slab*& first = Slab::open[bytes / kWord];
  if (first == nullptr) first = new_slab();
  Slab& slab = *first;
  void* block = slab.freed;
  if (block != nullptr) {
    slab.freed = *static_cast<void**>(block);
  } else {
    block = reinterpret_cast<char*>(&slab) + std::exchange(slab.used_bytes, slab.used_bytes + bytes);
  }
  ++slab.live;
  if (slab.is_full(bytes)) first = slab.next;
  return block;
}

inline void release(void* block, size_t bytes) {
  if (bytes > Slab::kLargestBlock) return ::operator delete(block);
  Slab& slab = *reinterpret_cast<Slab*>(reinterpret_cast<uintptr_t>(block) & ~(Slab::kBytes - 1));
  if (slab.is_full(bytes)) slab.next = std::exchange(Slab::open[bytes / kWord], &slab);
  *static_cast<void**>(block) = std::exchange(slab.freed, block);
  if (--slab.live == 0) slab = {slab.next};
}

}  // namespace wavesmith::rocisa
