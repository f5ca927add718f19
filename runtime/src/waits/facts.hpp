// What the rules say of each instruction of a program, worked out once for all the passes.
#pragma once

#include <algorithm>
#include <bitset>
#include <optional>
#include <span>
#include <vector>

#include "waits/rules.hpp"
#include "wavesmith/access.hpp"
#include "wavesmith/banks.hpp"
#include "wavesmith/names.hpp"

namespace wavesmith {

inline const Opcode& opcode_of(const Target& target, const Instruction& instruction) {
  return target.chip->opcodes[instruction.is_machine() ? instruction.opcode : 0];
}

inline bool leaves_block(const Opcode& opcode) {
  return opcode.is(Trait::jump) || opcode.is(Trait::branch) || opcode.is(Trait::call) || opcode.is(Trait::end);
}

inline bool is_long_jump(const Opcode& opcode) { return opcode.is(Trait::jump) && !opcode.is(Trait::control); }

inline bool is_directive(const Program& program, const Instruction& entry, DirectiveKind kind) {
  return entry.kind == Instruction::Kind::Directive && program.directive_kind(entry) == kind;
}

// The chip's instruction with a trait that only one has, resolved. Mnemonic::None if the chip has none.
Instruction instruction_with(const Target& target, Trait trait, Operands operands = {});

// The first integer operand; 0 if there is none.
int64_t immediate_of(const Instruction& instruction);

// The bits of a hardware register that an instruction names.
struct RegisterField {
  uint8_t id;
  uint8_t offset;
  uint32_t bits;
};
RegisterField register_field(const Instruction& instruction);

// LDS counts as one more file, with a place for each memory token. An access without tokens takes them all.
constexpr Location kFirstBuffer = kLocations;
constexpr uint8_t kBuffers = 255;
using BufferPlaces = std::bitset<kBuffers>;

// Whether an access's tokens say that they are names which one buffer has in turn.
inline bool rotates(std::span<const MemoryToken> tokens) {
  return std::any_of(tokens.begin(), tokens.end(), [](const MemoryToken& token) { return token.distance != 0; });
}

// The part of a register that a memory instruction loads or stores.
enum class Half : uint8_t { Whole, Low, High };

struct Use {
  Location first;
  Kinds kinds;
  uint8_t count;
  Role role;
  Half half;
  bool by_index = false;  // the instruction does not name these registers, but an index may reach them

  [[nodiscard]] bool writes() const { return (kinds & kWriting) != 0; }
  [[nodiscard]] bool overlaps(Location other, unsigned size) const {
    return first < other + size && other < first + count;
  }
  [[nodiscard]] bool overlaps(const Use& other) const { return overlaps(other.first, other.count); }
  [[nodiscard]] bool fits(const Pattern& pattern) const {
    return (kinds & pattern.kinds) != 0 && has_bit(pattern.roles, static_cast<unsigned>(role));
  }
};

// All that patterns can tell apart.
struct Shape {
  uint16_t opcode = 0;
  uint16_t conditions = 0;
  Kinds kinds = 0;
  uint8_t id = 0;  // of a hardware register or message
  uint8_t spaces = 0;
  uint32_t bits = 0;  // of the hardware register that it sets

  friend bool operator==(const Shape&, const Shape&) = default;
};

// The rules that apply to the instructions of one shape.
struct Behaviour {
  Behaviour(const Target& target, Shape given);

  [[nodiscard]] bool is(Trait trait) const { return opcode.is(trait); }

  Shape shape;
  Opcode opcode;
  std::bitset<kMaxPatterns> patterns;
  MemoryUse memory;
  uint8_t length = 0;  // an index into Hazard::distance
  uint8_t clocks = 0;
  HazardSet opens = 0;
  HazardSet suffers = 0;
  HazardSet passes_through = 0;
  HazardSet closes = 0;
  EventSet raises = 0;
  EventSet blocked = 0;
  EventSet overwrites = 0;
  EventSet marks = 0;
  EventSet ends = 0;
  struct ByEvent {
    Kinds blocked = 0;
    Kinds maybe_blocked = 0;
    Kinds ending = 0;  // 0 if it ends the event whatever it accesses
  };
  std::array<ByEvent, kMaxEvents> by_event = {};

 private:
  void find_events(const Rules& rules);
};

// Registers, hashed: sets whose signatures do not meet have none in common.
inline uint64_t signature(Location first, unsigned count) {
  const unsigned groups = (first + count + 3) / 4 - first / 4;
  return std::rotl((uint64_t{1} << groups) - 1, first / 4);
}

struct Footprint {
  uint64_t used = 0;
  uint64_t written = 0;

  void add(Location first, unsigned count, bool writes) {
    used |= signature(first, count);
    written |= writes ? signature(first, count) : 0;
  }
  // False only if neither writes a register that the other uses.
  [[nodiscard]] bool may_conflict(const Footprint& other) const {
    return ((written & other.used) | (used & other.written)) != 0;
  }
};

// Passes ask here, not the code: that is many times as large, and a long program's lies outside the cache.
// Generated kernels are mostly repeats, and scheduling changes few instructions, so descriptions are shared and kept.
class Facts {
 public:
  explicit Facts(const Program& program);

  // Reads the code again. `banks` has the setting at each entry, or is empty if registers have their logical numbers.
  void update(std::span<const BankSetting> banks = {});

  const Program& program;
  const Rules& rules;

  // The traits that some instruction has, or had before an update.
  [[nodiscard]] bool any_is(Trait trait) const { return has_bit(traits_, static_cast<unsigned>(trait)); }
  [[nodiscard]] std::span<const Behaviour> behaviours() const { return behaviours_; }
  [[nodiscard]] bool has_tokens() const { return token_lists_.size() > 1; }
  [[nodiscard]] uint32_t size() const { return entries_.size(); }

  [[nodiscard]] bool is_machine(uint32_t index) const { return number(index) != 0; }
  [[nodiscard]] bool is_label(uint32_t index) const { return behaviour_number(index) == kLabel; }
  [[nodiscard]] bool is_directive(uint32_t index, DirectiveKind kind) const {
    return behaviour_number(index) == kFirstDirective + static_cast<uint32_t>(kind);
  }
  // In the order of the code.
  [[nodiscard]] std::span<const SymbolId> labels() const { return labels_; }

  [[nodiscard]] uint16_t form(uint32_t index) const { return step(index).key.form; }
  [[nodiscard]] std::span<const Operand> operands(uint32_t index) const {
    return {operands_.data() + step(index).first_operand, step(index).key.operand_count};
  }
  [[nodiscard]] std::span<const MemoryToken> tokens(uint32_t index) const {
    return token_lists_[step(index).key.tokens];
  }
  [[nodiscard]] const Behaviour& behaviour(uint32_t index) const { return behaviours_[entries_[index].behaviour]; }
  [[nodiscard]] uint32_t behaviour_number(uint32_t index) const { return entries_[index].behaviour; }
  [[nodiscard]] const Opcode& opcode(uint32_t index) const { return behaviour(index).opcode; }
  [[nodiscard]] std::span<const Access> accesses(uint32_t index) const {
    return {accesses_.data() + step(index).first_access, step(index).access_count};
  }
  [[nodiscard]] std::span<const Use> uses(uint32_t index) const {
    return {uses_.data() + step(index).first_use, step(index).use_count};
  }
  // Whether it has an encoding, and is in the chip's manual.
  [[nodiscard]] bool is_valid(uint32_t index) const { return step(index).is_valid; }
  // The label that a branch or a call names; kNone if there is none.
  [[nodiscard]] SymbolId target(uint32_t index) const {
    return leaves_block(opcode(index)) ? step(index).detail : kNone;
  }
  // For a wait instruction: what the hardware does, and the counters that the author named.
  [[nodiscard]] const Wait& wait(uint32_t index) const { return waits_[step(index).detail].wait; }
  [[nodiscard]] CounterSet named(uint32_t index) const { return waits_[step(index).detail].named; }
  [[nodiscard]] unsigned wait_states(uint32_t index) const {
    return behaviour(index).is(Trait::nop) ? step(index).detail + 1 : 1;
  }
  [[nodiscard]] const Footprint& footprint(uint32_t index) const { return step(index).footprint; }
  [[nodiscard]] bool may_depend(uint32_t first, uint32_t second) const {
    return footprint(first).may_conflict(footprint(second));
  }
  // Entries with the same number are the very same instruction. It is below distinct(), and 0 for a label or directive.
  [[nodiscard]] uint32_t number(uint32_t index) const { return entries_[index].step; }
  [[nodiscard]] uint32_t distinct() const { return steps_.size(); }

 private:
  // The first behaviours are blank. Their numbers tell apart the entries that the chip does not run.
  static constexpr uint32_t kLabel = 1;
  static constexpr uint32_t kFirstDirective = 2;
  static constexpr uint32_t kBlanks = kFirstDirective + static_cast<uint32_t>(DirectiveKind::Data) + 1;

  struct Entry {
    uint32_t step = 0;
    uint32_t behaviour = 0;
  };
  // What tells instructions apart, beside their operands.
  struct Key {
    uint16_t form = 0;
    Mnemonic mnemonic{};
    Suffix suffix{};
    uint8_t bank = 0;
    uint16_t operand_count = 0;
    uint32_t tokens = 0;

    friend bool operator==(const Key&, const Key&) = default;
  };
  struct Step {
    Footprint footprint;
    Key key;
    uint32_t first_operand = 0;
    uint32_t first_access = 0;
    uint32_t first_use = 0;
    uint32_t behaviour = 0;
    uint32_t detail = 0;  // of a wait, its place in waits_; of a no-op, its count; of a branch, its label
    uint16_t use_count = 0;
    uint8_t access_count = 0;
    bool is_valid = false;
  };
  struct Slot {
    uint32_t tag = 0;
    uint32_t step = 0;
  };
  struct WrittenWait {
    Wait wait;
    CounterSet named;
  };

  [[nodiscard]] const Step& step(uint32_t index) const { return steps_[entries_[index].step]; }
  uint32_t find(const Instruction& instruction, Key key);
  uint32_t describe(const Instruction& instruction, Key key);
  void add_buffers(const Opcode& opcode, std::span<const MemoryToken> tokens, Kinds kinds);
  void follow_indices();
  void widen(uint32_t index, Kinds kinds);
  uint32_t intern(const Shape& shape);

  const std::vector<std::span<const MemoryToken>>& token_lists_;
  std::vector<Entry> entries_;
  std::vector<SymbolId> labels_;
  std::vector<Slot> slots_;
  std::vector<Step> steps_;
  std::vector<Operand> operands_;
  std::vector<Access> accesses_;
  std::vector<Use> uses_;
  std::optional<BufferPlaces> rotating_;
  std::vector<WrittenWait> waits_;
  std::vector<Behaviour> behaviours_;
  std::vector<uint32_t> latest_of_opcode_;  // chains of behaviours, with 0 at the end
  std::vector<uint32_t> earlier_of_opcode_;
  uint64_t traits_ = 0;
  uint16_t conditions_ = 0;  // of the target
};

// The counters for which a wait instruction's text gives a count, the largest too.
CounterSet named_counters(const Target& target, const Instruction& instruction, const Wait& wait);

}  // namespace wavesmith
