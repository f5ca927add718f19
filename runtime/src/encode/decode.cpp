// Reads a form's fields back into operands. A reading counts only if it encodes to the same bytes, so the decoder
// needs none of the encoder's rules.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "encode/constants.hpp"
#include "isa/parts.hpp"
#include "isa/words.hpp"
#include "wavesmith/encode.hpp"
#include "wavesmith/names.hpp"

namespace wavesmith {
namespace {

// The second is for what the first cannot say: a literal that could be inline, counts with other bits set, a bypass.
enum class Spelling : uint8_t { Plain, Forced };

class FormDecoder {
 public:
  FormDecoder(const Target& target, std::span<const std::byte> bytes, Spelling spelling)
      : target_(target), bytes_(bytes), spelling_(spelling) {
    std::memcpy(words_.data(), bytes.data(), std::min(bytes.size(), sizeof words_));
  }

  [[nodiscard]] const Dwords& words() const { return words_; }

  void read(const Form& form, Operands& out) const {
    const Signature& signature = form.signature();
    Operands modifiers;
    read_modifiers(signature, modifiers);
    const size_t first = out.size();
    const auto specs = signature.operands();
    const bool omits_optional = std::ranges::all_of(specs, [&](const OperandSpec& spec) {
      return !spec.takes(kOptional) ||
             (spec.role != Role::Offset && is_unset(signature, spec) && spec.type != Type::Mask);
    });
    for (const OperandSpec& spec : specs) {
      const bool omitted = spec.type == Type::Counts ? !modifiers.empty() : spec.takes(kOptional) && omits_optional;
      if (!omitted) out.push_back(read_operand(signature, spec));
    }
    out.append(modifiers);
    const Part part(out.begin() + first, out.end());
    part.bind(signature, [&](const OperandSpec& spec, const Operand* operand) {
      if (operand != nullptr) set_width(out[operand - out.begin()], width_of(target_, signature, spec, part));
      return true;
    });
  }

 private:
  [[nodiscard]] bool is_set(uint8_t bit) const { return bit != kNoBit && (words_[bit / 32U] >> bit % 32U & 1U) != 0; }

  [[nodiscard]] bool is_unset(const Signature& signature, const OperandSpec& spec) const {
    const bool shows_zero = spec.type == Type::Signed || (spec.type == Type::Unsigned && signature.operand_count > 1);
    return !shows_zero && spec.field.read(words_) == spec.field.read(signature.preset);
  }

  // LLVM reads halves in a mode of its own, so they are spelled only where one is high.
  [[nodiscard]] bool names_high_half(const Signature& signature) const {
    return std::ranges::any_of(signature.operands(),
                               [&](const OperandSpec& spec) { return spec.takes(kTakesHalf) && is_set(spec.high); });
  }

  static int64_t sign_extended(uint32_t value, unsigned bits) { return int32_t(value << (32 - bits)) >> (32 - bits); }

  [[nodiscard]] std::optional<Operand> read_modifier(const ModifierSpec& spec) const {
    const uint32_t code = spec.field.read(words_);
    if (spec.element_count != 0) {
      int64_t value = 0;
      for (unsigned i = 0; i < spec.element_count; ++i) {
        if (spec.elements[i] != kMustBeZero) value |= (code >> spec.elements[i] & 1U) << i;
      }
      return modifier(spec.name, value, spec.element_count);
    }
    for (const Choice choice : spec.choices()) {
      if (choice.code != code) continue;
      // Of a hint's two names, the later is the one for system scope.
      const bool has_later = &spec.choices().back() != &choice && spec.name == Modifier::th &&
                             spec.choices().back().code == code && spelling_ != Spelling::Plain;
      return modifier(spec.name, has_later ? spec.choices().back().value : choice.value);
    }
    const int64_t value = spec.min < 0 ? sign_extended(code, spec.field.width()) : int64_t{code} - spec.base;
    if (spec.choice_count != 0 || value < spec.min || value > spec.max) return std::nullopt;
    return modifier(spec.name, value, spec.list_length);
  }

  void read_modifiers(const Signature& signature, Operands& out) const {
    if (spelling_ == Spelling::Forced && signature.operand_count == 1 && signature.operands()[0].type == Type::Counts)
      return;
    for (const ModifierSpec& spec : signature.modifiers()) {
      if (!spec.required && spec.field.read(words_) == spec.field.read(signature.preset)) continue;
      if (const auto found = read_modifier(spec)) out.push_back(*found);
    }
  }

  [[nodiscard]] Operand read_literal(const Signature& signature, Type type, size_t size) const {
    uint64_t value = 0;
    if (bytes_.size() >= signature.size + size) std::memcpy(&value, &bytes_[signature.size], size);
    const bool is_16_bit = type == Type::B16 || type == Type::F16 || type == Type::Bf16;
    const Operand literal = integer(is_16_bit ? static_cast<int32_t>(value) : static_cast<int64_t>(value));
    return spelling_ != Spelling::Forced ? literal : literal.with(size == 8 ? Operand::kLit64 : Operand::kLit);
  }

  [[nodiscard]] Operand named_register(uint32_t code, unsigned width) const {
    for (size_t i = 0; i < kWords.specials.size(); ++i) {
      const SpecialRegister& named = target_.chip->encodings->specials[i];
      if (named.accept != 0 && named.code == code && (named.dwords == 0 || named.dwords == width))
        return special(Special(i));
    }
    return off();
  }

  [[nodiscard]] Operand read_source(const Signature& signature, const OperandSpec& spec) const {
    const unsigned width = spec.type == Type::Mask ? target_.wave / 32U : spec.dwords;
    const bool is_absent = spec.present != kNoBit ? !is_set(spec.present) : spec.field.empty();
    if (is_absent && spec.takes(kLiteral)) return read_literal(signature, spec.type, size_t{4} * width);
    if (is_absent) return spec.takes(kVccClass) ? named_register(kVcc, width) : off();
    uint32_t code = spec.field.read(words_) << spec.shift ^ (spec.flips_vector_bit ? kFirstVgprCode : 0);
    if (spec.field.width() < 9 && spec.takes(kVectorClasses)) code |= kFirstVgprCode;
    if (code >= kFirstVgprCode) {
      const int64_t number = code - kFirstVgprCode - (spec.has_half_in_field() && is_set(spec.high) ? 128 : 0);
      const Operand vector = is_set(spec.acc) || !spec.takes(kVgprClass) ? agpr(number) : vgpr(number);
      if (!spec.takes(kTakesHalf) || !names_high_half(signature)) return vector;
      return vector.with(is_set(spec.high) ? Operand::kHigh : Operand::kLow);
    }
    if (spec.takes(kOffClass) && is_unset(signature, spec)) return off();
    if (code < target_.chip->sgprs) return sgpr(code);
    if (code - kFirstTtmpCode < kTtmps) return {code - kFirstTtmpCode, Operand::Kind::Ttmp};
    if (code == kLiteralCode) return read_literal(signature, spec.type, 4);
    if (code == kWideLiteralCode && target_.chip->encodings->wide_literals)
      return read_literal(signature, spec.type, 8);
    return inline_constant(code, spec.type).value_or(named_register(code, width));
  }

  [[nodiscard]] Operand read_operand(const Signature& signature, const OperandSpec& spec) const {
    if (spec.takes(kImmediate)) {
      const uint32_t value = spec.field.read(words_);
      const bool has_sign = spec.type == Type::Signed || spec.type == Type::Label;
      return integer(has_sign ? sign_extended(value, spec.field.width()) : value);
    }
    Operand operand = read_source(signature, spec);
    if (spec.takes(kTakesNeg) && is_set(spec.neg)) operand.flags |= Operand::kNeg;
    if (spec.takes(kTakesAbs) && is_set(spec.abs)) operand.flags |= Operand::kAbs;
    if (spec.takes(kTakesSext) && is_set(spec.sext)) operand.flags |= Operand::kSext;
    // LLVM takes no sign around the high half of a double, but does around the double itself.
    const double whole = std::bit_cast<double>(static_cast<uint64_t>(operand.value) << 32U);
    const bool has_sign = (operand.flags & (Operand::kNeg | Operand::kAbs)) != 0;
    if (spec.type == Type::F64 && has_sign && spec.field.read(words_) == kLiteralCode && std::isfinite(whole)) {
      operand = {real(whole).value, Operand::Kind::Float, operand.flags};
    }
    return operand;
  }

  static void set_width(Operand& operand, unsigned width) {
    if (operand.kind >= Operand::Kind::Special) return;
    operand.count = width;
    if (width == 0) operand = off();
  }

  const Target& target_;
  std::span<const std::byte> bytes_;
  Spelling spelling_;
  Dwords words_{};
};

// The chip's forms whose identifying bits and opcode are in `words`, until `visit` returns true.
template <typename Visit>
bool any_form(const Chip& chip, const Dwords& words, Visit visit) {
  const auto key = [](uint16_t form) { return uint32_t{kForms[form].signature().format} << 16U | kForms[form].opcode; };
  for (const uint16_t index : chip.encodings->formats) {
    const Format& format = kFormats[index];
    const auto matches = [&](size_t word) { return (words[word] & format.mask[word]) == format.match[word]; };
    if (!matches(0) || !matches(1) || !matches(2) || !matches(3)) continue;
    const uint32_t wanted = uint32_t{index} << 16U | format.opcode.read(words);
    const auto forms = chip.encodings->forms_by_opcode;
    for (auto at = std::ranges::lower_bound(forms, wanted, {}, key); at != forms.end() && key(*at) == wanted; ++at) {
      if (visit(kForms[*at])) return true;
    }
  }
  return false;
}

Instruction read_instruction(const Chip& chip, const FormDecoder& decoder, const Form& form) {
  Instruction instruction(form.mnemonic, {});
  decoder.read(form, instruction.operands);
  const auto forms = forms_of(chip.opcodes[chip.find(form.mnemonic)]);
  if (forms.front().signature().suffix != forms.back().signature().suffix) instruction.suffix = form.signature().suffix;
  if (form.signature().half != PairHalf::X) return instruction;
  any_form(chip, decoder.words(), [&](const Form& second) {
    if (second.signature().half != PairHalf::Y) return false;
    instruction.operands.push_back({static_cast<int64_t>(second.mnemonic), Operand::Kind::Dual});
    const size_t result = instruction.operands.size();
    decoder.read(second, instruction.operands);
    // The short form leaves out the second result's lowest bit, which differs from the first's.
    if (second.signature().operands()[0].shift != 0)
      instruction.operands[result].value += ~instruction.operands[0].value & 1;
    return true;
  });
  return instruction;
}

}  // namespace

Decoded decode(const Target& target, std::span<const std::byte> bytes) {
  Decoded decoded;
  if (bytes.size() < 4) return decoded;
  for (const Spelling spelling : {Spelling::Plain, Spelling::Forced}) {
    const FormDecoder decoder(target, bytes, spelling);
    const bool found = any_form(*target.chip, decoder.words(), [&](const Form& form) {
      if (form.signature().half == PairHalf::Y) return false;
      decoded.instruction = read_instruction(*target.chip, decoder, form);
      MachineCode code;
      if (!try_encode(target, decoded.instruction, code) || code.size > bytes.size()) return false;
      decoded.size = code.size;
      return std::ranges::equal(code.bytes(), bytes.first(code.size));
    });
    if (found) return decoded;
  }
  return {};
}

}  // namespace wavesmith
