// Chooses among an instruction's forms: the first that fits.
#include "wavesmith/encode.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "encode/encoded.hpp"
#include "encode/form_encoder.hpp"
#include "isa/words.hpp"

namespace wavesmith {
namespace {

// A pair's halves read their operands in the same cycle, from four banks. The short form's results go to two.
Failure check_pair(const Chip& chip, const Form& x_form, const Part& x, const Form& y_form, const Part& y) {
  const bool is_long = x_form.signature().size > 8;
  const bool any_banks = (x_form.rules & y_form.rules & kSharesSourceBank) != 0 ||
                         (is_long && ((x_form.rules | y_form.rules) & kUndocumented) != 0);
  const auto vgpr_of = [](const Form& form, const Part& part, Role role) {
    const bool accumulates = role == Role::Src2 && form.signature().operands()[0].takes(kReadAndWritten);
    const Operand* found = part.find(form.signature(), accumulates ? Role::Dst : role);
    return found != nullptr && found->kind == Operand::Kind::Vgpr ? found : nullptr;
  };
  for (const Role role : {Role::Dst, Role::Src0, Role::Src1, Role::Src2}) {
    const Operand* first = vgpr_of(x_form, x, role);
    const Operand* second = vgpr_of(y_form, y, role);
    if (first == nullptr || second == nullptr) continue;
    const bool is_result = role == Role::Dst;
    if (!is_result && any_banks) continue;
    if (!is_result && chip.encodings->dual_reads_share_registers && first->value == second->value &&
        first->count == second->count) {
      continue;
    }
    const int64_t banks = is_result ? (is_long ? chip.vgprs : 2) : role == Role::Src2 && !is_long ? 2 : 4;
    for (int64_t i = 0; i < first->count; ++i) {
      if ((first->value + i - second->value) % banks != 0) continue;
      return {is_result ? Rule::DualResults : Rule::DualBanks, second, nullptr, nullptr, banks};
    }
  }
  return {};
}

[[gnu::noinline]] Failure add_partner(const Target& target, const Instruction& instruction, const Part& first,
                                      const Form& form, FormEncoder& encoder) {
  const Form* partner = partner_form(*target.chip, form, *first.end());
  const Part second(first.end() + 1, instruction.operands.end());
  if (partner == nullptr || second.end() != instruction.operands.end()) return {Rule::Pairing, first.end()};
  return encoder.add(*partner, second) ? check_pair(*target.chip, form, first, *partner, second) : encoder.failure();
}

// Gives the first form that fits, or null. `rejected(form, failure)` hears of those before it.
template <typename Rejected>
const Form* select(const Target& target, const Instruction& instruction, uint16_t opcode, MachineCode& code,
                   Rejected rejected) {
  const Part first(instruction);
  const bool is_pair = first.end() != instruction.operands.end();
  for (const Form& form : forms_of(target.chip->opcodes[opcode])) {
    const bool has_form = has_suffix(form.signature(), instruction.suffix);
    if (!has_form || form.signature().half != (is_pair ? PairHalf::X : PairHalf::None)) {
      rejected(form, {has_form ? Rule::Pairing : Rule::NoSuchForm});
      continue;
    }
    FormEncoder encoder(target, code);
    const bool added = encoder.add(form, first);
    if (added && is_pair) {
      if (const Failure clash = add_partner(target, instruction, first, form, encoder)) {
        rejected(form, clash);
        continue;
      }
    }
    if (added && encoder.finish()) return &form;
    rejected(form, encoder.failure());
  }
  return nullptr;
}

// How near a form came to fitting: by stage, then by how many operands it took, then by rule.
auto progress(const Failure& failure) {
  const bool of_one_operand = failure.rule >= Rule::NoSuchRegister && failure.rule < Rule::ModifierValue;
  return std::tuple(of_one_operand ? Rule::NoSuchRegister : failure.rule, failure.operand, failure.rule);
}

struct Nearest {
  const Form* form = &kForms[0];
  Failure failure{Rule::NoSuchForm};
};

// For an instruction that no form fits.
[[gnu::cold, gnu::noinline]] Nearest find_nearest(const Target& target, const Instruction& instruction,
                                                  uint16_t opcode) {
  Nearest nearest;
  MachineCode unused;
  select(target, instruction, opcode, unused, [&](const Form& form, const Failure& failure) {
    if (nearest.form == &kForms[0] || progress(failure) > progress(nearest.failure)) nearest = {&form, failure};
  });
  return nearest;
}

constexpr auto kIgnore = [](const Form& /*form*/, const Failure& /*failure*/) {};

}  // namespace

[[gnu::flatten]] bool try_encode(const Target& target, Instruction& instruction, MachineCode& code) {
  instruction.opcode = target.chip->find(instruction.mnemonic);
  const Form* form = select(target, instruction, instruction.opcode, code, kIgnore);
  instruction.form = (form != nullptr ? form : find_nearest(target, instruction, instruction.opcode).form) - &kForms[0];
  Operands::Encoded& kept = instruction.operands.encoded();
  kept.size = form != nullptr && code.fixup.kind == Fixup::Kind::None && code.size <= kept.bytes.size() ? code.size : 0;
  kept.wave = target.wave;
  kept.chip = target.chip->index;
  // Word by word, as they were written: a wider read would wait for those writes to finish.
  for (size_t at = 0; at < kept.bytes.size(); at += 4) {
    if (at < kept.size) std::memcpy(&kept.bytes[at], &code.words[at / 4], 4);
  }
  return form != nullptr;
}

void resolve(const Target& target, Instruction& instruction) {
  MachineCode unused;
  try_encode(target, instruction, unused);
}

std::optional<OperandFault> encode(const Target& target, const Instruction& instruction, MachineCode& code) {
  if (is_encoded(target, instruction)) {
    const Operands::Encoded& kept = instruction.operands.encoded();
    std::memcpy(code.words.data(), kept.bytes.data(), kept.bytes.size());
    code.size = kept.size;
    code.fixup = {};
    return {};
  }
  const uint16_t opcode = target.chip->find(instruction.mnemonic);
  if (opcode == 0) return OperandFault{explain_missing(target.chip, name_of(instruction.mnemonic))};
  if (select(target, instruction, opcode, code, kIgnore) != nullptr) return {};
  const Failure failure = find_nearest(target, instruction, opcode).failure;
  const auto index = failure.operand != nullptr ? failure.operand - instruction.operands.begin() : -1;
  return OperandFault{describe(target, instruction, failure), static_cast<int>(index)};
}

std::optional<int64_t> field_value(const Target& target, const Instruction& instruction, Modifier name) {
  const Form& form = kForms[instruction.form];
  const ModifierSpec* spec = form.signature().find(name);
  if (spec == nullptr) return std::nullopt;
  MachineCode code;
  FormEncoder encoder(target, code);
  const Part part(instruction);
  return encoder.add(form, part) ? spec->field.read(code.words)
                                 : part.value_of(name, spec->field.read(form.signature().preset));
}

bool takes_modifier(const Chip& chip, uint16_t opcode, Modifier name) {
  return std::ranges::any_of(forms_of(chip.opcodes[opcode]),
                             [name](const Form& form) { return form.signature().find(name) != nullptr; });
}

bool is_documented(const Chip& chip, const Instruction& instruction) {
  if (kForms[instruction.form].signature().half == PairHalf::None)
    return (kForms[instruction.form].rules & kUndocumented) == 0;
  unsigned rules = 0;
  for_each_part(chip, instruction, [&rules](const Form& form, const Part&) { rules |= form.rules; });
  return (rules & kUndocumented) == 0;
}

Suffix form_suffix(const Instruction& instruction) { return kForms[instruction.form].signature().suffix; }

}  // namespace wavesmith
