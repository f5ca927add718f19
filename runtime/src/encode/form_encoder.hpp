// Packs an instruction into one form, checking each rule as it goes.
#pragma once

#include <cstring>

#include "encode/failure.hpp"
#include "isa/parts.hpp"
#include "wavesmith/encode.hpp"

namespace wavesmith {

class FormEncoder {
 public:
  FormEncoder(const Target& target, MachineCode& code) : target_(target), code_(code) {
    std::fill_n(code.words.begin(), settled_.size(), 0);
    code.fixup = {};
  }

  // Each half of a dual-issue pair is added in turn. False means that failure() says why not.
  bool add(const Form& form, const Part& part);
  bool finish() {
    if (failure_) return false;
    if (literal_size_ != 0) {
      const uint64_t literal = code_.fixup.kind == Fixup::Kind::None ? literal_ : 0;
      std::memcpy(&code_.words[size_ / 4], &literal, sizeof literal);
    }
    code_.size = size_ + literal_size_;
    return true;
  }

  [[nodiscard]] const Failure& failure() const { return failure_; }

 private:
  bool fail(Rule rule, const Operand* operand, const OperandSpec* spec = nullptr, int64_t number = 0);
  bool fail(Rule rule, const Operand* operand, const ModifierSpec& modifier, int64_t number = 0);
  // For the rules that are reported only if nothing else is wrong.
  void fail_last(Rule rule, const Operand* operand, const OperandSpec* spec, int64_t number = 0);

  bool has_right_shape(const Signature& signature, const Part& part);
  void add_hidden_reads(unsigned reads);
  void put_register(const OperandSpec& spec, uint32_t code);
  bool add_operand(const OperandSpec& spec, const Operand& operand, unsigned width);
  bool add_vector_register(const OperandSpec& spec, const Operand& operand, unsigned width, bool is_agpr);
  bool add_scalar_register(const OperandSpec& spec, const Operand& operand, unsigned width);
  bool add_constant(const OperandSpec& spec, const Operand& operand, unsigned width);
  bool add_immediate(const OperandSpec& spec, const Operand& operand);
  bool add_flags(const OperandSpec& spec, const Operand& operand, unsigned flags);
  void add_literal(const OperandSpec& spec, const Operand& operand, uint64_t value, uint8_t size);
  void use_constant_bus(const OperandSpec* spec, const Operand* operand, uint32_t what);
  bool add_modifier(const ModifierSpec& spec, const Operand& given);
  bool add_list(const ModifierSpec& spec, const Operand& given);
  bool check_context(const ModifierSpec& spec, const Operand& given, const Part& part);
  bool check_accumulator(const Part& part);
  bool check_scalar_halves(const Part& part);
  // Sets bits that two operands or modifiers may both have a say in. False if they disagree.
  bool agree(const Field& field, uint32_t value, uint32_t mask = UINT32_MAX);
  bool agree_on_rest(const Field& field, uint32_t value, uint32_t mask);
  bool agree(uint8_t bit, bool value);
  bool agree(size_t word, uint32_t bits, uint32_t mask);

  Target target_;
  MachineCode& code_;
  const Form* form_ = nullptr;
  Dwords settled_{};
  uint8_t size_ = 0;
  uint8_t literal_size_ = 0;
  uint64_t literal_ = 0;
  uint8_t bus_limit_ = 0;  // 0 where there is no constant bus
  uint8_t bus_count_ = 0;
  std::array<uint32_t, 4> bus_{};
  Failure failure_;
  std::array<const ModifierSpec*, Operands::kCapacity> modifier_specs_;  // for the modifiers of the present part
};

}  // namespace wavesmith
