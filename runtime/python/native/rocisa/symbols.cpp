// Registers as text: their names, their numbers, and how they print.
#include <charconv>

#include "rocisa/instruction.hpp"

namespace wavesmith::rocisa {
namespace {

void print_number(Printer& printer, const Register& self, int last, int64_t bank_start) {
  if (self.name == nullptr) {
    printer << int64_t{self.index} + last;
  } else {
    if (self.has(Register::kMacro)) printer << '\\';
    if (!self.has(Register::kBare)) printer << self.prefix();
    printer << view(self.name);
    if (last != 0) printer << '+' << last;
  }
  if (bank_start != 0) printer << '-' << bank_start;
}

void print_range(Printer& printer, const Register& self) {
  int64_t bank_start = 0;
  if (printer.banks != nullptr && self.file == Register::File::Vector) {
    bank_start = printer.banks->symbols.number_of(self).value_or(0) / kBankSize * kBankSize;
  }
  printer << self.letter();
  if (self.name == nullptr && self.count == 1 && bank_start == 0) {
    printer << self.index;
    return;
  }
  printer << '[';
  print_number(printer, self, 0, bank_start);
  if (self.count != 1) print_number(printer << ':', self, self.count - 1, bank_start);
  printer << ']';
}

}  // namespace

void print_register(Printer& printer, Record* record) {
  const auto& self = *static_cast<Register*>(record);
  if (self.has(Register::kAbs)) printer << "abs(";
  if (self.has(Register::kMinus)) printer << '-';
  if (self.has(Register::kOff)) {
    printer << "off";
  } else if (self.has(Register::kInlineAsm)) {
    printer << '%' << self.index;
  } else {
    print_range(printer, self);
  }
  if (self.has(Register::kLow)) printer << ".l";
  if (self.has(Register::kHigh)) printer << ".h";
  if (self.has(Register::kAbs)) printer << ')';
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

std::optional<int64_t> parse_integer(std::string_view text) {
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative ? 1 : 0);
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  text.remove_prefix(hexadecimal ? 2 : 0);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, hexadecimal ? 16 : 10);
  if (error != std::errc() || end != text.end()) return {};
  return static_cast<int64_t>(negative ? 0 - value : value);
}

SplitName split_name(std::string_view name) {
  SplitName split{name};
  for (size_t plus = 0; (plus = split.base.rfind('+')) != std::string_view::npos;) {
    const std::optional<int64_t> offset = parse_integer(split.base.substr(plus + 1));
    if (!offset) break;
    split = {split.base.substr(0, plus), split.offset + static_cast<int32_t>(*offset)};
  }
  return split;
}

void Symbols::define(const ValueSet& set) {
  std::optional<int64_t> value;
  if (set.value == nullptr || PyLong_Check(set.value)) {
    value = number(set.value);
  } else {
    const SplitName name = split_name(view(set.value));
    value = parse_integer(name.base).or_else([&] { return find(name.base); });
    if (value) *value += name.offset;
  }
  if (value && number(set.format) != -1) *value += number(set.offset);
  values.insert_or_assign(std::string(view(set.name)), value);
}

std::optional<int64_t> Symbols::find(std::string_view symbol) const {
  const auto found = values.find(symbol);
  if (found != values.end()) return found->second;
  return outer_ != nullptr ? outer_->find(symbol) : std::nullopt;
}

std::optional<int64_t> Symbols::number_of(const Register& operand) const {
  if (operand.name == nullptr) return operand.index;
  if (operand.has(Register::kMacro)) return {};
  const SplitName name = split_name(view(operand.name));
  static std::string symbol;
  const std::optional<int64_t> base =
      find(symbol.assign(operand.has(Register::kBare) ? "" : operand.prefix()).append(name.base));
  return base ? std::optional(*base + name.offset) : base;
}

}  // namespace wavesmith::rocisa
