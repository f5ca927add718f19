// Operands and instructions: small values that may hold what no chip accepts.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <utility>

#include "wavesmith/isa.hpp"

namespace wavesmith {

#pragma pack(push, 4)
struct Operand {
  enum class Kind : uint8_t {
    Vgpr,  // for registers, `value` is the first and `count` their number
    Agpr,
    Sgpr,
    Ttmp,
    Special,     // `value` is a Special, such as vcc_lo
    Integer,     // hwreg(...) and its like are integers too
    Float,       // `value` holds a double's bits
    Expression,  // not known until layout, such as a label; `value` is an ExpressionId
    Off,
    Modifier,  // offset:16, glc, and also vmcnt(0); `value` is what follows the name, and 1 for a flag
    Dual,      // the `::` of a dual-issue pair; `value` is the second Mnemonic
  };
  enum Flag : uint8_t {
    kNeg = 1,
    kAbs = 2,
    kSext = 4,
    kLow = 8,    // .l
    kHigh = 16,  // .h
    kLit = 32,   // lit(...): a literal even where an inline constant would do
    kLit64 = 64,
  };

  // As a bit field it is copied for a reference, which could not be aligned.
  int64_t value : 64 = 0;
  Kind kind = Kind::Off;
  uint8_t flags = 0;
  uint8_t count = 0;  // for a modifier such as op_sel:[1,0], the list's length; element i is bit i of `value`
  Modifier modifier{};

  [[nodiscard]] constexpr bool is_register() const { return kind <= Kind::Special; }
  [[nodiscard]] constexpr Operand with(Flag flag) const {
    return {value, kind, uint8_t(flags | flag), count, modifier};
  }
  // All but the value, as one word.
  [[nodiscard]] constexpr uint32_t shape() const {
    return static_cast<uint32_t>(kind) | uint32_t{flags} << 8U | uint32_t{count} << 16U |
           static_cast<uint32_t>(modifier) << 24U;
  }
  friend constexpr bool operator==(const Operand& a, const Operand& b) {
    return a.value == b.value && a.shape() == b.shape();
  }
};
#pragma pack(pop)
static_assert(sizeof(Operand) == 12);

constexpr Operand vgpr(int64_t first, uint8_t count = 1) { return {first, Operand::Kind::Vgpr, 0, count}; }
constexpr Operand agpr(int64_t first, uint8_t count = 1) { return {first, Operand::Kind::Agpr, 0, count}; }
constexpr Operand sgpr(int64_t first, uint8_t count = 1) { return {first, Operand::Kind::Sgpr, 0, count}; }
constexpr Operand special(Special name) { return {static_cast<int64_t>(name), Operand::Kind::Special}; }
constexpr Operand integer(int64_t value) { return {value, Operand::Kind::Integer}; }
constexpr Operand real(double value) { return {std::bit_cast<int64_t>(value), Operand::Kind::Float}; }
constexpr Operand off() { return {}; }
constexpr Operand modifier(Modifier name, int64_t value = 1, uint8_t list_length = 0) {
  return {value, Operand::Kind::Modifier, 0, list_length, name};
}

// An instruction's operands, then its modifiers. Nearly all fit without an allocation.
class Operands {
 public:
  static constexpr size_t kCapacity = 24;

  // What resolve() made of them, so that nothing is encoded twice. Any access that could change them drops it.
  struct Encoded {
    std::array<std::byte, 12> bytes{};
    uint8_t size = 0;
    uint8_t wave = 0;
    uint8_t chip = 0;
  };

  Operands() = default;
  Operands(std::initializer_list<Operand> operands) { append({operands.begin(), operands.size()}); }
  Operands(const Operands& other)
      : spilled_(other.spilled_ ? std::make_unique<Spill>(*other.spilled_) : nullptr),
        near_(other.near_),
        encoded_(other.encoded_),
        size_(other.size_) {}
  Operands(Operands&& other) noexcept
      : spilled_(std::move(other.spilled_)),
        near_(other.near_),
        encoded_(other.encoded_),
        size_(std::exchange(other.size_, 0)) {}
  Operands& operator=(const Operands& other) { return *this = Operands(other); }
  Operands& operator=(Operands&& other) noexcept {
    spilled_ = std::move(other.spilled_);
    near_ = other.near_;
    size_ = std::exchange(other.size_, 0);
    encoded_ = other.encoded_;
    return *this;
  }
  ~Operands() = default;

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] const Operand* begin() const { return spilled_ ? spilled_->data() : near_.data(); }
  [[nodiscard]] const Operand* end() const { return begin() + size_; }
  Operand* begin() {
    encoded_.size = 0;
    return spilled_ ? spilled_->data() : near_.data();
  }
  Operand* end() { return begin() + size_; }
  const Operand& operator[](size_t index) const { return begin()[index]; }
  Operand& operator[](size_t index) { return begin()[index]; }

  [[nodiscard]] const Encoded& encoded() const { return encoded_; }
  Encoded& encoded() { return encoded_; }

  // Throws Error beyond kCapacity.
  void push_back(const Operand& operand) { *extend(1) = operand; }
  void append(std::span<const Operand> operands) {
    Operand* next = extend(operands.size());
    for (const Operand& operand : operands) *next++ = operand;
  }
  // Adds places for the caller to fill, and gives the first.
  Operand* extend(size_t count) {
    if (size_ + count > near_.size()) grow(size_ + count);
    Operand* first = end();
    size_ += count;
    return first;
  }
  void erase(Operand* position) {
    std::copy(position + 1, end(), position);
    --size_;
  }
  friend bool operator==(const Operands& a, const Operands& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  using Spill = std::array<Operand, kCapacity>;

  void grow(size_t size);

  std::unique_ptr<Spill> spilled_;
  std::array<Operand, 6> near_;
  Encoded encoded_;
  uint8_t size_ = 0;
};

// One entry of a Program.
struct Instruction {
  enum class Kind : uint8_t {
    Machine,
    Label,      // `index` is its SymbolId
    Directive,  // data, alignment, .set and the rest; `index` is for the Program to read
  };

  Instruction() = default;
  explicit Instruction(Mnemonic name) : mnemonic(name) {}
  Instruction(Mnemonic name, Operands given) : operands(std::move(given)), mnemonic(name) {}

  Operands operands;
  Mnemonic mnemonic = Mnemonic::None;
  Suffix suffix = Suffix::None;
  Kind kind = Kind::Machine;
  // Set by resolve(): the row of Chip::opcodes, and the form that the operands select. Both are 0 if the chip lacks it.
  uint16_t opcode = 0;
  uint16_t form = 0;
  uint32_t index = 0;
  uint32_t note = 0;  // its spelling, comment and place, in the Program; 0 for none

  [[nodiscard]] bool is_machine() const { return kind == Kind::Machine; }
  [[nodiscard]] const Operand* find(Modifier name) const {
    for (const Operand& operand : operands) {
      if (operand.kind == Operand::Kind::Modifier && operand.modifier == name) return &operand;
    }
    return nullptr;
  }
};
static_assert(sizeof(Instruction) == 112);

}  // namespace wavesmith
