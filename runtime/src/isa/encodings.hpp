// The generated tables that describe each form of each instruction. gen/outputs/encodings.py fills them.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "wavesmith/access.hpp"
#include "wavesmith/instruction.hpp"

namespace wavesmith {

using Dwords = std::array<uint32_t, 4>;

constexpr uint8_t kNoBit = 255;
constexpr uint32_t kFirstVgprCode = 256;
constexpr uint32_t kFirstTtmpCode = 108;
constexpr uint32_t kTtmps = 16;

// Up to three runs of bits, for a value's lowest bits first. No run crosses from one dword to the next.
struct Field {
  struct Piece {
    uint8_t first;
    uint8_t width;

    [[nodiscard]] constexpr uint32_t mask() const { return ((1U << width) - 1) << (first % 32U); }
  };
  std::array<Piece, 3> pieces;
  // Most fields are one run, and the compiler works out where.
  uint8_t low_word = pieces[0].first / 32U;
  uint8_t low_shift = pieces[0].first % 32U;
  uint32_t low_mask = pieces[0].mask();

  [[nodiscard]] constexpr bool is_split() const { return pieces[1].width != 0; }
  [[nodiscard]] constexpr bool empty() const { return pieces[0].width == 0; }
  [[nodiscard]] constexpr unsigned width() const { return pieces[0].width + pieces[1].width + pieces[2].width; }

  [[nodiscard]] constexpr uint32_t read(std::span<const uint32_t> words) const {
    uint32_t value = 0;
    unsigned shift = 0;
    for (const Piece piece : pieces) {
      value |= (words[piece.first / 32] & piece.mask()) >> (piece.first % 32U) << shift;
      shift += piece.width;
    }
    return value;
  }

  constexpr void write(std::span<uint32_t> words, uint32_t value) const {
    words[low_word] ^= (words[low_word] ^ value << low_shift) & low_mask;
    if (is_split()) [[unlikely]]
      rest().write_split(words, value >> pieces[0].width);
  }
  [[nodiscard]] constexpr Field rest() const { return {{{pieces[1], pieces[2]}}}; }

 private:
  [[gnu::noinline]] constexpr void write_split(std::span<uint32_t> words, uint32_t value) const { write(words, value); }
};

// What an operand may be, and how it is used.
enum Accept : uint32_t {
  kVgprClass = 1U << 0U,
  kAgprClass = 1U << 1U,
  kSgprClass = 1U << 2U,
  kVccClass = 1U << 3U,
  kM0Class = 1U << 4U,
  kExecClass = 1U << 5U,
  kExecHiClass = 1U << 6U,
  kNullClass = 1U << 7U,
  kValueClass = 1U << 8U,
  kLdsDirectClass = 1U << 9U,
  kInlineConstant = 1U << 10U,
  kLiteral = 1U << 11U,
  kImmediate = 1U << 12U,
  kOffClass = 1U << 13U,
  kTakesNeg = 1U << 14U,
  kTakesAbs = 1U << 15U,
  kTakesSext = 1U << 16U,
  kTakesHalf = 1U << 17U,
  kUnaligned = 1U << 18U,
  kReadAndWritten = 1U << 19U,
  kPartlyWritten = 1U << 20U,
  kOptional = 1U << 21U,
  kVectorClasses = kVgprClass | kAgprClass,
};

// How a number is read: as one of a constant's types, or as an immediate.
enum class Type : uint8_t {
  B16,
  F16,
  Bf16,
  PackedB16,
  PackedF16,
  PackedBf16,
  SplatF16,
  B32,
  F32,
  B64,
  F64,
  Mask,
  Unsigned,
  Signed,
  AnySign,
  Label,
  Hwreg,
  Sendmsg,
  GprIdx,
  Counts,  // may be left out in favour of modifiers such as vmcnt(0)
};

// What else in the instruction an operand's width depends on.
enum class Sizing : uint8_t {
  Fixed,
  Status,         // one more with tfe
  BufferAddress,  // one for each of idxen and offen
  GlobalAddress,  // one beside a scalar base, else two
  MatrixA,        // in proportion to the bits of the matrix format
  MatrixB,
};

struct OperandSpec {
  uint32_t accepts;
  uint16_t count_bits;  // for a wait's immediate, the only bits that may be set; otherwise 0
  Field field;          // empty for an implied vcc and for a literal that is always there
  Role role;
  Type type;
  Sizing sizing;
  uint8_t dwords;
  uint8_t immediate_bits;
  uint8_t shift;
  bool flips_vector_bit;
  uint8_t bank;
  uint8_t neg, abs, sext, high, acc, present;  // bit positions, or kNoBit
  uint8_t fixed_width = sizing == Sizing::Fixed && type != Type::Mask ? dwords : 0;
  uint16_t vgpr_base = flips_vector_bit ? 0 : kFirstVgprCode;

  [[nodiscard]] constexpr bool takes(uint32_t any) const { return (accepts & any) != 0; }
  [[nodiscard]] constexpr bool is_result() const { return role == Role::Dst || role == Role::Sdst; }
  // In the short forms, the top bit of a 16-bit operand's register number picks the half.
  [[nodiscard]] constexpr bool has_half_in_field() const {
    return takes(kTakesHalf) && high == field.pieces[0].first + 7;
  }
};

struct Choice {
  uint8_t value;
  uint16_t code;
};

constexpr uint8_t kMustBeZero = 255;

struct ModifierSpec {
  Modifier name;
  Field field;
  bool required;  // it, or another modifier of its field
  bool needs_base;
  uint8_t list_length;  // for a list whose length is fixed
  uint8_t element_count;
  std::array<uint8_t, 4> elements;  // for any other list: the bit of the field that each element sets
  uint8_t choice_count;             // without choices, a value from min to max is stored with base added
  uint16_t first_choice;
  uint16_t base;
  int32_t min, max;

  [[nodiscard]] std::span<const Choice> choices() const;
};

enum class PairHalf : uint8_t { None, X, Y };

struct Format {
  std::string_view name;
  Dwords mask;
  Dwords match;
  Field opcode;
};

// What instructions of one format with the same operands and modifiers have in common.
struct Signature {
  Dwords preset;
  uint16_t format;
  uint16_t first_operand;
  uint16_t first_modifier;
  uint8_t operand_count;
  uint8_t optional_count;
  uint8_t modifier_count;
  bool requires_modifier;
  uint8_t size;
  Suffix suffix;
  PairHalf half;
  Field opcode;

  [[nodiscard]] std::span<const OperandSpec> operands() const;
  [[nodiscard]] std::span<const ModifierSpec> modifiers() const;
  [[nodiscard]] const ModifierSpec* find(Modifier name) const {
    for (const ModifierSpec& spec : modifiers()) {
      if (spec.name == name) return &spec;
    }
    return nullptr;
  }
};

// isa_db/*/operand_rules.json says what each means.
enum OperandRule : uint8_t {
  kOneScalarSource = 1,
  kM0SelectsLane = 2,
  kWholeAccumulator = 4,
  kSharesSourceBank = 8,
  kScalarLowDword = 16,
  kUndocumented = 32,
};

struct Form {
  uint16_t signature_index;
  uint16_t opcode;
  Mnemonic mnemonic;
  uint8_t wave;  // 0 for either
  uint8_t rules;
  uint8_t hidden_reads;

  [[nodiscard]] const Signature& signature() const;
};
static_assert(sizeof(Form) == 10);

struct SpecialRegister {
  uint32_t accept;  // 0 where the chip lacks it
  uint8_t code;
  uint8_t dwords;     // 0 if it serves at any width
  Location location;  // kLocations if no instruction writes it
};

struct Encodings {
  std::span<const uint16_t> forms_by_opcode;  // sorted by format, then opcode
  std::span<const uint16_t> formats;
  const SpecialRegister* specials;
  const uint16_t* constants;  // each value plus one; 0 where the chip lacks it
  uint8_t constant_bus;
  uint8_t message_bits;
  bool aligned_vgprs;
  bool wide_literals;
  bool dual_reads_share_registers;
};

// NOLINTBEGIN(modernize-avoid-c-arrays): only the generator knows their sizes
extern const Format kFormats[];
extern const OperandSpec kOperandSpecs[];
extern const ModifierSpec kModifierSpecs[];
extern const Choice kChoices[];
extern const Signature kSignatures[];
extern const Form kForms[];
// NOLINTEND(modernize-avoid-c-arrays)

inline std::span<const Choice> ModifierSpec::choices() const { return {&kChoices[first_choice], choice_count}; }
inline std::span<const OperandSpec> Signature::operands() const {
  return {&kOperandSpecs[first_operand], operand_count};
}
inline std::span<const ModifierSpec> Signature::modifiers() const {
  return {&kModifierSpecs[first_modifier], modifier_count};
}
inline const Signature& Form::signature() const { return kSignatures[signature_index]; }

inline std::span<const Form> forms_of(const Opcode& opcode) { return {&kForms[opcode.first_form], opcode.form_count}; }

// Null unless the operand is a special register that the chip has.
inline const SpecialRegister* special_register(const Chip& chip, const Operand& operand) {
  if (operand.kind != Operand::Kind::Special) return nullptr;
  const SpecialRegister* found = &chip.encodings->specials[operand.value];
  return found->accept != 0 ? found : nullptr;
}

}  // namespace wavesmith
