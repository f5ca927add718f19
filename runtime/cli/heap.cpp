// Faulting memory in page by page takes as long as the work does. So the command has one heap, of huge pages.
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <new>

#include "command.hpp"

#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 33 && !defined(__SANITIZE_ADDRESS__)

namespace {

constexpr uintptr_t kPage = 4096;
constexpr uintptr_t kHugePage = 2 << 20;
constexpr int kStep = 32 << 20;

// Only the first thread's memory comes from sbrk(). For the others this stays 0.
thread_local uintptr_t advised_end = 0;

uintptr_t heap_end() { return reinterpret_cast<uintptr_t>(sbrk(0)); }

void advise_new_heap() {
  const uintptr_t start = advised_end & -kPage;
  advised_end = heap_end();
  madvise(reinterpret_cast<void*>(start), advised_end - start, MADV_HUGEPAGE);
}

}  // namespace

void* operator new(size_t size) {
  void* block = std::malloc(size);
  if (block == nullptr) throw std::bad_alloc();
  if (advised_end != 0 && reinterpret_cast<uintptr_t>(block) + size > advised_end && heap_end() > advised_end)
    advise_new_heap();
  return block;
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*size*/) noexcept { std::free(block); }

void wavesmith::cli::prefer_huge_pages() {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
  mallopt(M_TOP_PAD, kStep);
  advised_end = heap_end();
  // This fills the heap to just short of a huge page, which must not be touched before the advice.
  const size_t gap = mallinfo2().keepcost + kHugePage - advised_end % kHugePage;
  [[maybe_unused]] static void* volatile const filler = std::malloc(gap - 64);
  advise_new_heap();
}

#else

void wavesmith::cli::prefer_huge_pages() {}

#endif
