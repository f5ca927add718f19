// A chip's counters, events and hazards. isa_db/schema describes each field, and gen/outputs/waits.py fills them.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <string_view>

#include "wavesmith/waits.hpp"

namespace wavesmith {

constexpr uint8_t kAbsent = 0xff;
constexpr size_t kMaxEvents = 32;
constexpr size_t kMaxClocks = 4;
constexpr size_t kMaxPatterns = 128;
constexpr size_t kLengths = 6;  // no passes, then 2, 4 and so on to 32
constexpr uint8_t kMaxDistance = 32;
constexpr unsigned kLongestNop = 16;  // in wait states
using EventSet = uint32_t;
using HazardSet = uint64_t;

// Ways to access a file: the low byte has a bit for reading each, and the high byte one for writing it.
using Kinds = uint16_t;
enum class File : uint8_t { Vgpr, Agpr, Sgpr, Vcc, Exec, M0, Scc, Lds };
constexpr Kinds kReading = 0x00ff;
constexpr Kinds kWriting = 0xff00;
constexpr Kinds either(File file) { return 0x0101U << static_cast<unsigned>(file); }

// A matrix instruction's C, whichever operand holds it.
constexpr auto kAccumulator = static_cast<Role>(static_cast<unsigned>(Role::Hidden) + 1);

// What operands, modifiers and the target add to an opcode. Patterns can ask for all but the last two.
enum Condition : uint16_t {
  kXnack = 1U << 0U,
  kWave64 = 1U << 1U,
  kDpp = 1U << 2U,
  kCopy = 1U << 3U,  // between LDS and memory
  kGds = 1U << 4U,
  kFetches = 1U << 5U,  // brings data from memory, into registers or LDS
  kWideData = 1U << 6U,
  kScalarOffset = 1U << 7U,
  kShiftedResult = 1U << 8U,
  kByteResult = 1U << 9U,
  kZeroTest = 1U << 10U,
  kM0Address = 1U << 11U,

  kReadsScratchBase = 1U << 12U,
  kWritesScratchBase = 1U << 13U,
  kEightBit = 1U << 14U,
  kReuse = 1U << 15U,  // a hint that a neighbouring matrix instruction has the same operand
};

struct Pattern {
  uint64_t ids;
  uint32_t bits;
  uint16_t required;
  uint16_t forbidden;
  Kinds kinds;
  uint16_t roles;
};
using PatternId = uint8_t;  // 0 matches nothing
using PatternList = std::array<PatternId, 4>;

struct OpcodeClass {
  std::array<uint64_t, 2> patterns;
  uint8_t passes;
  uint8_t eight_bit_passes;
};

struct Counter {
  std::string_view name;
  uint8_t max;
  bool alu;
  bool kept;
};

struct WaitForm {
  enum class Kind : uint8_t { Modifiers, Immediate, RegisterAndImmediate, Everything };
  struct Field {
    uint8_t counter;
    uint8_t place;  // a Modifier, or a shift
  };

  Mnemonic mnemonic;
  Kind kind;
  uint8_t size;
  std::array<Field, 8> items;

  [[nodiscard]] std::span<const Field> fields() const { return {items.data(), size}; }
};

struct Event {
  std::string_view name;
  std::string_view doc;
  Kinds holds;
  uint8_t counter;
  uint8_t completed_by;
  uint8_t queue;
  PatternId raised_by;
  PatternId overwritten_by;
  PatternId after;
  PatternList blocks;
  PatternList may_block;
  PatternList ended_by;
  bool by_pair;
  bool software_scheduled;
};

enum class PairTest : uint8_t { None, SameId, SameOpcode, SameShape, Chained, Replay, NewerSource };

// In the order in which they are placed. Each also counts towards those after it.
enum class Cure : uint8_t { Wait, VectorMove, VectorNop, Nop };

struct Hazard {
  std::string_view name;
  std::string_view doc;
  PatternId first;
  PatternId second;
  PatternId through;
  PatternId ended_by;
  uint8_t clock;
  std::array<uint8_t, kLengths> distance;  // kAbsent: until it is ended
  std::array<uint8_t, kMaxClocks> or_after;
  PairTest pair;
  PairTest unless_pair;
  Cure cure;
  CounterSet counters;
};

struct Rules {
  std::span<const Pattern> patterns;
  std::span<const OpcodeClass> classes;
  std::span<const uint8_t> class_of;  // by row of Chip::opcodes
  std::span<const Counter> counters;
  std::span<const WaitForm> waits;
  std::span<const Event> events;
  std::span<const Hazard> hazards;
  std::array<PatternId, kMaxClocks> clocks;
  PatternId scheduling_mode;
  PatternId bank_register;
  PatternId last_register_bug;
  PatternId equal;  // this and the next four are scalar, on two 32-bit integers
  PatternId unequal;
  PatternId sum;
  PatternId difference;
  PatternId integer_function;
  PatternId indexed_sources;
  PatternId indexed_result;
  PatternId indexing_on;
  PatternId indexing_off;
  PatternId relative_jump;
  PatternId wide_sum;  // this and the next three may take part in computing a label's address
  PatternId wide_difference;
  PatternId scalar_move;
  PatternId magnitude;
};

const Rules& rules_of(const Chip& chip);

constexpr bool has_bit(uint64_t set, unsigned bit) { return ((set >> bit) & 1U) != 0; }

template <typename Visit>
void for_each_bit(uint64_t set, Visit visit) {
  for (; set != 0; set &= set - 1) visit(static_cast<unsigned>(std::countr_zero(set)));
}

}  // namespace wavesmith
