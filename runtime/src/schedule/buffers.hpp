// Memory tokens as sets, so that memory can be tracked like a few more registers.
#pragma once

#include <bit>
#include <cstdint>

#include "waits/facts.hpp"

namespace wavesmith {

// Tokens that are 32 apart share a bit, which can only keep more in order than was asked.
using BufferSet = uint32_t;
constexpr unsigned kBuffersApart = 32;
constexpr unsigned kSpaces = 3;

// Past the registers: the one hardware barrier, the matrix operands kept for reuse, and each buffer of each space.
constexpr Location kBarrierLocation = kLocations;
constexpr Location kReuseLocation = kLocations + 1;
constexpr Location kFirstMemory = kLocations + 2;
constexpr Location kAllLocations = kFirstMemory + kSpaces * kBuffersApart;

class Buffers {
 public:
  explicit Buffers(const Facts& facts);

  // What a memory access may touch, or a barrier fences. With no tokens, that is everything.
  [[nodiscard]] BufferSet of(uint32_t index) const;
  // A hint to reuse an operand speaks of the neighbouring matrix instruction, so then each writes kReuseLocation.
  [[nodiscard]] bool reuses_operands() const { return reuses_operands_; }

 private:
  const Facts& facts_;
  BufferSet all_ = 1;
  BufferSet rotating_ = 0;
  bool reuses_operands_ = false;
};

template <typename Visit>
void for_each_buffer(unsigned spaces, BufferSet buffers, Visit visit) {
  for (; spaces != 0; spaces &= spaces - 1) {
    for (BufferSet left = buffers; left != 0; left &= left - 1) {
      visit(static_cast<Location>(kFirstMemory + std::countr_zero(spaces) * kBuffersApart + std::countr_zero(left)));
    }
  }
}

}  // namespace wavesmith
