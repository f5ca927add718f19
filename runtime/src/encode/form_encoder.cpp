#include "encode/form_encoder.hpp"

#include <algorithm>
#include <bit>

#include "encode/constants.hpp"
#include "wavesmith/names.hpp"

namespace wavesmith {
namespace {

constexpr unsigned kBankSize = 256;
constexpr unsigned kSignFlags = Operand::kNeg | Operand::kAbs;
constexpr unsigned kLiteralFlags = Operand::kLit | Operand::kLit64;

// What rides the constant bus is told apart by its code and its width.
constexpr uint32_t bus_value(uint32_t code, unsigned width) { return code << 8U | width; }

constexpr bool is_float(Type type) {
  return type == Type::F16 || type == Type::Bf16 || type == Type::F32 || type == Type::F64;
}

}  // namespace

[[gnu::cold]] bool FormEncoder::fail(Rule rule, const Operand* operand, const OperandSpec* spec, int64_t number) {
  failure_ = {rule, operand, spec, nullptr, number};
  return false;
}

[[gnu::cold]] bool FormEncoder::fail(Rule rule, const Operand* operand, const ModifierSpec& modifier, int64_t number) {
  failure_ = {rule, operand, nullptr, &modifier, number};
  return false;
}

[[gnu::cold, gnu::noinline]] void FormEncoder::fail_last(Rule rule, const Operand* operand, const OperandSpec* spec,
                                                         int64_t number) {
  if (!failure_ || rule < failure_.rule) fail(rule, operand, spec, number);
}

bool FormEncoder::agree(size_t word, uint32_t bits, uint32_t mask) {
  const bool differs = ((code_.words[word] ^ bits) & settled_[word] & mask) != 0;
  code_.words[word] = (code_.words[word] & ~mask) | (bits & mask);
  settled_[word] |= mask;
  return !differs;
}

bool FormEncoder::agree(uint8_t bit, bool value) { return agree(bit / 32U, value ? UINT32_MAX : 0, 1U << bit % 32U); }

bool FormEncoder::agree(const Field& field, uint32_t value, uint32_t mask) {
  if (!agree(field.low_word, value << field.low_shift, mask << field.low_shift & field.low_mask)) return false;
  if (!field.is_split()) return true;
  return agree_on_rest(field, value, mask);
}

[[gnu::noinline]] bool FormEncoder::agree_on_rest(const Field& field, uint32_t value, uint32_t mask) {
  return agree(field.rest(), value >> field.pieces[0].width, mask >> field.pieces[0].width);
}

[[gnu::flatten]] bool FormEncoder::add(const Form& form, const Part& part) {
  const Signature& signature = form.signature();
  if (form.wave != 0 && form.wave != target_.wave) return fail(Rule::Wave, nullptr, nullptr, form.wave);
  if (!has_right_shape(signature, part)) return false;

  form_ = &form;
  size_ = signature.size;
  for (size_t i = 0; i < signature.preset.size(); ++i) code_.words[i] |= signature.preset[i];
  signature.opcode.write(code_.words, form.opcode);
  if (signature.suffix != Suffix::None || signature.half != PairHalf::None) {
    bus_limit_ = (form.rules & kOneScalarSource) != 0 ? 1 : target_.chip->encodings->constant_bus;
  }
  if ((form.hidden_reads & (kHiddenVcc | kHiddenM0)) != 0 && bus_limit_ != 0) add_hidden_reads(form.hidden_reads);

  const bool operands_fit = part.bind(signature, [&](const OperandSpec& spec, const Operand* operand) {
    if (operand != nullptr) return add_operand(spec, *operand, width_of(target_, signature, spec, part));
    if (spec.type == Type::Mask && !spec.is_result()) {
      use_constant_bus(nullptr, nullptr, bus_value(kVcc, target_.wave / 32U));
    }
    return true;
  });
  if (!operands_fit) return false;
  for (size_t i = 0; i < part.modifiers.size(); ++i) {
    const Operand& given = part.modifiers[i];
    const ModifierSpec& spec = *modifier_specs_[i];
    if (!add_modifier(spec, given) || !check_context(spec, given, part)) return false;
  }
  return ((form.rules & kWholeAccumulator) == 0 || check_accumulator(part)) &&
         ((form.rules & kScalarLowDword) == 0 || check_scalar_halves(part));
}

[[gnu::noinline]] void FormEncoder::add_hidden_reads(unsigned reads) {
  if ((reads & kHiddenVcc) != 0) use_constant_bus(nullptr, nullptr, bus_value(kVcc, 2));
  if ((reads & kHiddenM0) != 0) {
    use_constant_bus(nullptr, nullptr, bus_value(special_register(*target_.chip, special(Special::m0))->code, 1));
  }
}

bool FormEncoder::has_right_shape(const Signature& signature, const Part& part) {
  bool has_required = !signature.requires_modifier;
  for (size_t i = 0; i < part.modifiers.size(); ++i) {
    const Operand& given = part.modifiers[i];
    const ModifierSpec* spec = given.kind == Operand::Kind::Modifier ? signature.find(given.modifier) : nullptr;
    if (spec == nullptr) return fail(Rule::UnknownModifier, &given);
    for (size_t earlier = 0; earlier < i; ++earlier) {
      if (modifier_specs_[earlier] == spec) return fail(Rule::ModifierConflict, &given, *spec);
    }
    modifier_specs_[i] = spec;
    has_required |= spec->required;
  }
  if (has_required && part.operands.size() == signature.operand_count && part.modifiers.empty()) return true;
  const bool by_counts =
      !part.modifiers.empty() && signature.operand_count == 1 && signature.operands()[0].type == Type::Counts;
  const size_t most = by_counts ? 0 : signature.operand_count;
  if (part.operands.size() != most && part.operands.size() != most - signature.optional_count) {
    return fail(Rule::OperandCount, part.operands.size() > most ? &part.operands[most] : nullptr, nullptr,
                int64_t(most));
  }
  if (has_required) return true;
  const auto first = std::ranges::find(signature.modifiers(), true, &ModifierSpec::required);
  return fail(Rule::MissingModifier, nullptr, *first, signature.modifiers().end() - first);
}

bool FormEncoder::add_operand(const OperandSpec& spec, const Operand& operand, unsigned width) {
  if (operand.kind == Operand::Kind::Vgpr) return add_vector_register(spec, operand, width, false);
  if (operand.kind == Operand::Kind::Agpr) return add_vector_register(spec, operand, width, true);
  if (operand.is_register()) return add_scalar_register(spec, operand, width);
  if (operand.kind != Operand::Kind::Off)
    return spec.takes(kImmediate) ? add_immediate(spec, operand) : add_constant(spec, operand, width);
  if (!spec.takes(kOffClass) || operand.flags != 0) return fail(Rule::Class, &operand, &spec);
  return spec.sizing != Sizing::BufferAddress || width == 0 || fail(Rule::Width, &operand, &spec, width);
}

void FormEncoder::put_register(const OperandSpec& spec, uint32_t code) {
  spec.field.write(code_.words, code >> spec.shift);
  if (spec.present != kNoBit) code_.words[spec.present / 32U] |= 1U << spec.present % 32U;
}

bool FormEncoder::add_vector_register(const OperandSpec& spec, const Operand& operand, unsigned width, bool is_agpr) {
  const Chip& chip = *target_.chip;
  if (!spec.takes(is_agpr ? kAgprClass : kVgprClass)) return fail(Rule::Class, &operand, &spec);
  if (operand.count != width || width == 0) return fail(Rule::Width, &operand, &spec, width);
  const int64_t file_size = is_agpr ? chip.agprs : chip.vgprs;
  if (operand.value < 0 || operand.value > file_size - width) return fail(Rule::Range, &operand, &spec, file_size);
  if (width > 1 && operand.value % 2 != 0 && chip.encodings->aligned_vgprs && !spec.takes(kUnaligned)) {
    return fail(Rule::Alignment, &operand, &spec, 2);
  }
  const auto number = static_cast<uint8_t>(operand.value);
  if (operand.value >= kBankSize / 2) {
    if (operand.value >= kBankSize) fail_last(Rule::NeedsBank, &operand, &spec);
    if (number >= kBankSize / 2 && spec.has_half_in_field()) return fail(Rule::HalfOutOfReach, &operand, &spec);
  }
  put_register(spec, number + spec.vgpr_base);
  if (spec.acc != kNoBit && !agree(spec.acc, is_agpr)) return fail(Rule::MixedFiles, &operand, &spec);
  return operand.flags == 0 || add_flags(spec, operand, operand.flags);
}

bool FormEncoder::add_scalar_register(const OperandSpec& spec, const Operand& operand, unsigned width) {
  uint32_t code = 0;
  uint32_t accept = kSgprClass;
  if (operand.kind == Operand::Kind::Special) {
    const SpecialRegister* named = special_register(*target_.chip, operand);
    if (named == nullptr) return fail(Rule::NoSuchRegister, &operand, &spec);
    if (!spec.takes(named->accept)) return fail(Rule::Class, &operand, &spec);
    if (named->dwords != 0 && named->dwords != width) return fail(Rule::Width, &operand, &spec, width);
    code = named->code;
    accept = named->accept;
  } else {
    if (!spec.takes(kSgprClass)) return fail(Rule::Class, &operand, &spec);
    if (operand.count != width) return fail(Rule::Width, &operand, &spec, width);
    const bool is_ttmp = operand.kind == Operand::Kind::Ttmp;
    const int64_t file_size = is_ttmp ? kTtmps : target_.chip->sgprs;
    if (operand.value < 0 || operand.value > file_size - width) return fail(Rule::Range, &operand, &spec, file_size);
    const unsigned alignment = width > 2 ? 4 : width;
    if ((operand.value & (alignment - 1)) != 0) return fail(Rule::Alignment, &operand, &spec, alignment);
    code = operand.value + (is_ttmp ? kFirstTtmpCode : 0);
  }
  const bool is_implied = accept == kVccClass && spec.is_result() && spec.present != kNoBit;
  if (!is_implied) put_register(spec, code + kFirstVgprCode - spec.vgpr_base);
  if (bus_limit_ != 0 && !spec.is_result() && (accept & (kNullClass | kLdsDirectClass)) == 0) {
    const bool is_free = accept == kM0Class && spec.role == Role::Src1 && (form_->rules & kM0SelectsLane) != 0;
    if (!is_free) use_constant_bus(&spec, &operand, bus_value(code, accept == kValueClass ? 0 : width));
  }
  return operand.flags == 0 || add_flags(spec, operand, operand.flags);
}

[[gnu::noinline]] bool FormEncoder::add_constant(const OperandSpec& spec, const Operand& operand, unsigned width) {
  if (!spec.takes(kInlineConstant | kLiteral)) return fail(Rule::Class, &operand, &spec);
  const Type type = spec.type != Type::Mask ? spec.type : width == 2 ? Type::B64 : Type::B32;
  const bool is_long = type == Type::B64 || type == Type::F64;
  const bool may_be_wide = is_long && target_.chip->encodings->wide_literals && size_ == 4;
  const bool is_always_wide = is_long && spec.field.empty();
  if ((operand.flags & Operand::kLit64) != 0 && !may_be_wide) return fail(Rule::Flags, &operand, &spec);

  // Without bits for them, signs go into the number. An integer is too short to hold a double's sign.
  const bool has_sign =
      is_float(type) && operand.kind != Operand::Kind::Expression && (!is_long || operand.kind == Operand::Kind::Float);
  const bool folds = has_sign && size_ == 4 && !spec.field.empty();
  const unsigned folded = folds ? operand.flags & kSignFlags : 0;
  Constant constant;
  if (operand.kind == Operand::Kind::Expression) {
    const bool is_wide = may_be_wide && (operand.flags & Operand::kLit) == 0;
    constant = {Constant::Fault::None, is_wide ? kWideLiteralCode : kLiteralCode, static_cast<uint64_t>(operand.value)};
  } else {
    constant = encode_constant(operand, type, folded, {spec.takes(kInlineConstant), spec.takes(kLiteral), may_be_wide});
  }
  if (constant.fault != Constant::Fault::None) {
    constexpr std::array kRules = {Rule::ConstantRange, Rule::ConstantLosesBits, Rule::ConstantNotInteger};
    return fail(kRules[static_cast<size_t>(constant.fault) - 1], &operand, &spec);
  }
  if (constant.code >= kWideLiteralCode) {
    if (!spec.takes(kLiteral)) return fail(Rule::NoLiteral, &operand, &spec);
    const bool widened = is_always_wide && constant.code == kLiteralCode;
    const uint64_t literal = widened && type == Type::F64 ? constant.literal << 32U : constant.literal;
    add_literal(spec, operand, literal, widened || constant.code == kWideLiteralCode ? 8 : 4);
    use_constant_bus(&spec, &operand, bus_value(kLiteralCode, width));
  }
  spec.field.write(code_.words, constant.code + kFirstVgprCode - spec.vgpr_base);
  return operand.flags == 0 || add_flags(spec, operand, operand.flags & ~folded & ~kLiteralFlags);
}

void FormEncoder::add_literal(const OperandSpec& spec, const Operand& operand, uint64_t value, uint8_t size) {
  const bool is_deferred = operand.kind == Operand::Kind::Expression;
  if (literal_size_ != 0) {
    const bool is_same =
        literal_ == value && literal_size_ == size && is_deferred == (code_.fixup.kind != Fixup::Kind::None);
    if (!is_same) fail_last(Rule::TwoLiterals, &operand, &spec);
    return;
  }
  literal_ = value;
  literal_size_ = size;
  if (is_deferred) code_.fixup = {size == 8 ? Fixup::Kind::Literal64 : Fixup::Kind::Literal32, size_, uint32_t(value)};
}

void FormEncoder::use_constant_bus(const OperandSpec* spec, const Operand* operand, uint32_t what) {
  if (bus_limit_ == 0) return;
  for (unsigned i = 0; i < bus_count_; ++i) {
    if (bus_[i] == what) return;
  }
  if (bus_count_ < bus_limit_) {
    bus_[bus_count_++] = what;
  } else {
    fail_last(Rule::ConstantBus, operand, spec, bus_limit_);
  }
}

bool FormEncoder::add_immediate(const OperandSpec& spec, const Operand& operand) {
  if (operand.kind == Operand::Kind::Expression && spec.type == Type::Label && operand.flags == 0) {
    code_.fixup = {Fixup::Kind::Branch, 0, static_cast<uint32_t>(operand.value)};
    return true;
  }
  const int64_t top = int64_t{1} << spec.immediate_bits;
  const bool has_sign =
      spec.type == Type::Signed || spec.type == Type::AnySign || spec.type == Type::Label || spec.type == Type::Counts;
  const bool fits =
      operand.value >= (has_sign ? -top / 2 : 0) && operand.value < (spec.type == Type::Signed ? top / 2 : top);
  if (operand.kind != Operand::Kind::Integer || operand.flags != 0 || !fits)
    return fail(Rule::Immediate, &operand, &spec);
  if (spec.count_bits != 0 && (operand.value & ~int64_t{spec.count_bits}) != 0) {
    return fail(Rule::BeyondCounter, &operand, &spec, spec.count_bits);
  }
  spec.field.write(code_.words, operand.value);
  return true;
}

[[gnu::noinline]] bool FormEncoder::add_flags(const OperandSpec& spec, const Operand& operand, unsigned flags) {
  struct Place {
    unsigned flag;
    uint32_t accept;
    uint8_t bit;
  };
  for (const Place place : {Place{Operand::kNeg, kTakesNeg, spec.neg}, Place{Operand::kAbs, kTakesAbs, spec.abs},
                            Place{Operand::kSext, kTakesSext, spec.sext}, Place{Operand::kLow, kTakesHalf, spec.high},
                            Place{Operand::kHigh, kTakesHalf, spec.high}}) {
    if ((flags & place.flag) == 0) continue;
    if (!spec.takes(place.accept) || (place.accept == kTakesHalf && operand.kind != Operand::Kind::Vgpr)) break;
    if (agree(place.bit, place.flag != Operand::kLow)) flags &= ~place.flag;
  }
  return flags == 0 || fail(Rule::Flags, &operand, &spec);
}

bool FormEncoder::add_modifier(const ModifierSpec& spec, const Operand& given) {
  if (spec.element_count != 0) return add_list(spec, given);
  uint32_t code = given.value + spec.base;
  if (spec.choice_count != 0) {
    const auto choice = std::ranges::find(spec.choices(), int64_t{given.value}, &Choice::value);
    if (choice == spec.choices().end()) return fail(Rule::ModifierValue, &given, spec);
    code = choice->code;
  } else if (given.value < spec.min || given.value > spec.max || given.count != spec.list_length) {
    return fail(Rule::ModifierValue, &given, spec);
  }
  return agree(spec.field, code) || fail(Rule::ModifierConflict, &given, spec);
}

[[gnu::noinline]] bool FormEncoder::add_list(const ModifierSpec& spec, const Operand& given) {
  if (given.count > spec.elements.size() || given.value >> spec.elements.size() != 0) {
    return fail(Rule::ModifierValue, &given, spec);
  }
  uint32_t value = 0;
  uint32_t mask = 0;
  for (unsigned i = 0; i < spec.elements.size(); ++i) {
    const uint32_t element = given.value >> i & 1U;
    if (i < spec.element_count && spec.elements[i] != kMustBeZero) {
      value |= element << spec.elements[i];
      mask |= 1U << spec.elements[i];
    } else if (element != 0 && (spec.field.read(form_->signature().preset) >> i & 1U) == 0) {
      // A bit that is set anyway may be written: op_sel_hi:[0,1,1] on two sources.
      return fail(Rule::ModifierElement, &given, spec, i);
    }
  }
  return agree(spec.field, value, mask) || fail(Rule::ModifierConflict, &given, spec);
}

bool FormEncoder::check_context(const ModifierSpec& spec, const Operand& given, const Part& part) {
  if (spec.needs_base && given.value != 0) {
    // A vector address of one register is an offset: from a base, or into scratch memory.
    const Operand* address = part.find(form_->signature(), Role::Addr);
    if (address != nullptr && address->count != 1) return fail(Rule::ModifierNeedsBase, &given, spec);
  }
  if (spec.name != Modifier::th) return true;
  // One code is a bypass at system scope, and another hint below it. The databases tag the former's names.
  constexpr int64_t kBypassTag = 8;
  constexpr uint32_t kTop = 3;
  const bool bypasses = spec.field.read(code_.words) == kTop && part.value_of(Modifier::scope) == kTop;
  return bypasses == ((given.value & kBypassTag) != 0) || fail(Rule::BypassScope, &given, spec);
}

[[gnu::noinline]] bool FormEncoder::check_accumulator(const Part& part) {
  const Signature& signature = form_->signature();
  const Operand* result = part.find(signature, Role::Dst);
  const Operand* input = part.find(signature, Role::Src2);
  if (result == nullptr || input == nullptr || result->count <= 4 || input->kind != result->kind) return true;
  if (input->value == result->value || std::abs(input->value - result->value) >= result->count) return true;
  return fail(Rule::AccumulatorOverlap, input, &signature.operands()[input - part.operands.data()]);
}

[[gnu::noinline]] bool FormEncoder::check_scalar_halves(const Part& part) {
  const int64_t high = part.value_of(Modifier::op_sel) | part.value_of(Modifier::op_sel_hi, -1);
  for (size_t i = 1; i < part.operands.size(); ++i) {
    const Operand& source = part.operands[i];
    const bool is_scalar =
        source.is_register() && source.kind >= Operand::Kind::Sgpr && source != special(Special::null);
    if (is_scalar && (high >> (i - 1) & 1) != 0) {
      return fail(Rule::ScalarHighDword, &source, &form_->signature().operands()[i]);
    }
  }
  return true;
}

}  // namespace wavesmith
