#include "program/symbols.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>

#include "isa/words.hpp"
#include "object/descriptor.hpp"
#include "wavesmith/limits.hpp"

namespace wavesmith {
namespace {

constexpr std::string_view kOwnPrefix = ".amdgcn.";
constexpr std::string_view kMicrocodePrefix = "UC_VERSION_";
constexpr std::array<std::string_view, 2> kNextFree{".amdgcn.next_free_vgpr", ".amdgcn.next_free_sgpr"};
constexpr std::array<std::string_view, 3> kVersion{".amdgcn.gfx_generation_number", ".amdgcn.gfx_generation_minor",
                                                   ".amdgcn.gfx_generation_stepping"};

int64_t truth(bool holds) { return holds ? -1 : 0; }

uint64_t shift_count(int64_t count) {
  if (count < 0 || count > 63) throw ValueError{fmt::format("a shift by {} is outside 0 to 63", count)};
  return count;
}

int64_t divisor(int64_t value) {
  if (value == 0) throw ValueError{"division by zero"};
  return value;
}

uint64_t align_to(uint64_t value, uint64_t step) { return (value + step - 1) / divisor(step) * step; }

}  // namespace

size_t Symbols::slot_of(std::string_view name) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = XXH3_64bits(name.data(), name.size()) & mask;
  while (slots_[slot] != kNoSymbol && symbols_[slots_[slot]].name != name) slot = (slot + 1) & mask;
  return slot;
}

SymbolId Symbols::find(std::string_view name) const { return slots_.empty() ? kNoSymbol : slots_[slot_of(name)]; }

SymbolId Symbols::intern(std::string_view name) {
  const SymbolId found = find(name);
  return found != kNoSymbol ? found : replace(names_.copy(name));
}

// A new symbol takes the name. An older one lives on for the terms that mention it.
SymbolId Symbols::replace(std::string_view name) {
  if (2 * symbols_.size() >= slots_.size()) {
    slots_.assign(std::max<size_t>(64, 4 * slots_.size()), kNoSymbol);
    for (SymbolId id = 0; id < symbols_.size(); ++id) slots_[slot_of(symbols_[id].name)] = id;
  }
  symbols_.push_back({name});
  return slots_[slot_of(name)] = symbols_.size() - 1;
}

void Symbols::define_label(SymbolId id) {
  Symbol& symbol = symbols_[id];
  if (symbol.state != Symbol::State::Undefined) throw ValueError{fmt::format("'{}' is already defined", symbol.name)};
  symbol.state = Symbol::State::Label;
}

SymbolId Symbols::assign(std::string_view name, const Operand& value) {
  SymbolId id = predefine_or_intern(name);
  ++epoch;
  const Symbol old = symbols_[id];
  if (old.state == Symbol::State::Label) throw ValueError{fmt::format("'{}' is already a label", name)};
  if (old.state != Symbol::State::Undefined && old.referenced) {
    symbols_[id].binding = 0;
    id = replace(old.name);
    symbols_[id] = old;
    symbols_[id].referenced = false;
  }
  symbols_[id].state = value.kind == Operand::Kind::Expression ? Symbol::State::Alias : Symbol::State::Constant;
  symbols_[id].value = value.value;
  for (size_t file = 0; file < kNextFree.size(); ++file) {
    if (name != kNextFree[file]) continue;
    if (value.kind == Operand::Kind::Expression) throw ValueError{fmt::format("{} needs a known value", name)};
    next_free_[file] = value.value;
  }
  return id;
}

SymbolId Symbols::numbered_label(std::string_view number, bool next) {
  const SymbolId id = next ? intern(fmt::format("{}f", number)) : find(number);
  if (id == kNoSymbol) throw ValueError{fmt::format("no label '{}:' comes before this", number)};
  return next || symbols_[id].state != Symbol::State::Label ? id : symbols_[id].value;
}

// The name `1` holds the id of the latest `1:`, and the name `1f` is the next one.
SymbolId Symbols::define_numbered_label(std::string_view number) {
  const SymbolId id = numbered_label(number, true);
  symbols_[id].state = Symbol::State::Label;
  replace(symbols_[id].name);
  Symbol& latest = symbols_[intern(number)];
  latest.state = Symbol::State::Label;
  latest.value = id;
  return id;
}

SymbolId Symbols::predefine_or_intern(std::string_view name) {
  const bool is_reserved = name.starts_with(kMicrocodePrefix) || name.starts_with(kOwnPrefix);
  const SymbolId id = is_reserved ? predefine(name) : kNoSymbol;
  return id != kNoSymbol ? id : intern(name);
}

SymbolId Symbols::predefine(std::string_view name) {
  const auto define = [&](int64_t value) {
    const SymbolId id = intern(name);
    symbols_[id].state = Symbol::State::Constant;
    symbols_[id].value = value;
    return id;
  };
  if (name.starts_with(kMicrocodePrefix) && chip != nullptr) {
    if (const auto value = find_constant(*chip, name)) return define(*value);
  }
  if (!name.starts_with(kOwnPrefix)) return kNoSymbol;
  const size_t file = std::ranges::find(kNextFree, name) - kNextFree.begin();
  const size_t part = std::ranges::find(kVersion, name) - kVersion.begin();
  if (file == kNextFree.size() && part == kVersion.size()) return kNoSymbol;
  if (chip == nullptr) throw ValueError{kNoChip};
  ++epoch;
  return define(file < kNextFree.size() ? next_free_[file] : chip->version[part]);
}

Operand Symbols::leaf(const Term& term) {
  if (terms_.size() >= limits::kExpressionTerms) {
    throw ValueError{fmt::format("more than {} terms of expressions wait for layout", limits::kExpressionTerms)};
  }
  if (term.is_symbol()) symbols_[term.value].referenced = true;
  terms_.push_back(term);
  return {static_cast<int64_t>(terms_.size() - 1), Operand::Kind::Expression};
}

Operand Symbols::combine(Operator op, const Operand& left, const Operand& right) {
  const auto as_term = [&](const Operand& operand) -> ExpressionId {
    if (operand.kind == Operand::Kind::Float) throw ValueError{"arithmetic takes integers, not floating-point numbers"};
    return operand.kind == Operand::Kind::Expression ? operand.value : leaf({operand.value}).value;
  };
  Term term{.left = as_term(left), .right = as_term(right), .op = op};
  term.depth = 1 + std::max(terms_[term.left].depth, terms_[term.right].depth);
  if (term.depth > limits::kExpressionDepth) throw ValueError{too_deep()};
  return leaf(term);
}

int64_t Symbols::apply(Operator op, int64_t left, int64_t right) const {
  const uint64_t a = left;  // unsigned arithmetic wraps
  const uint64_t b = right;
  if ((op == Operator::TotalVgprs || op == Operator::ExtraSgprs) && chip == nullptr) throw ValueError{kNoChip};
  // clang-format off
  switch (op) {
    case Operator::Add: return a + b;
    case Operator::Subtract: return a - b;
    case Operator::Multiply: return a * b;
    case Operator::Divide: return right == -1 ? -a : left / divisor(right);
    case Operator::Remainder: return right == -1 ? 0 : left % divisor(right);
    case Operator::ShiftLeft: return a << shift_count(right);
    case Operator::ShiftRight: return a >> shift_count(right);
    case Operator::Or: return a | b;
    case Operator::Xor: return a ^ b;
    case Operator::And: return a & b;
    case Operator::OrNot: return a | ~b;
    case Operator::LogicalOr: return a != 0 || b != 0 ? 1 : 0;
    case Operator::LogicalAnd: return a != 0 && b != 0 ? 1 : 0;
    case Operator::Equal: return truth(left == right);
    case Operator::NotEqual: return truth(left != right);
    case Operator::Less: return truth(left < right);
    case Operator::LessOrEqual: return truth(left <= right);
    case Operator::Greater: return truth(left > right);
    case Operator::GreaterOrEqual: return truth(left >= right);
    case Operator::Max: return std::max(left, right);
    case Operator::AlignTo: return align_to(a, b);
    case Operator::TotalVgprs: return total_vgprs(*chip, a, b);
    case Operator::Pair: return (a != 0 ? 1 : 0) | (b != 0 ? 2 : 0);
    case Operator::ExtraSgprs: return extra_sgprs(*chip, (a & 1) != 0, (a & 2) != 0, b != 0);
    default: return 0;
  }
  // clang-format on
}

std::optional<int64_t> Symbols::constant(SymbolId id, unsigned depth) {
  Symbol& symbol = symbols_[id];
  if (symbol.state == Symbol::State::Alias) {
    const std::optional<int64_t> value = fold(symbol.value, depth + 1);
    if (!value) return {};
    symbol.state = Symbol::State::Constant;
    symbol.value = *value;
  }
  return symbol.state == Symbol::State::Constant ? std::optional(symbol.value) : std::nullopt;
}

// It gives up at the first unknown, and constant() keeps each success, so shared parts are never walked twice.
std::optional<int64_t> Symbols::fold(ExpressionId id, unsigned depth) {
  const Term term = terms_[id];
  if (term.op == Operator::Constant) return term.value;
  if (depth > limits::kExpressionDepth) throw ValueError{too_deep()};
  if (term.is_leaf()) {
    return term.op == Operator::Symbol && term.relocation == RelocationType::None ? constant(term.value, depth)
                                                                                  : std::nullopt;
  }
  const std::optional<int64_t> left = fold(term.left, depth + 1);
  const std::optional<int64_t> right = left ? fold(term.right, depth + 1) : std::nullopt;
  if (!right) return {};
  terms_[id] = {apply(term.op, *left, *right)};
  return terms_[id].value;
}

std::string too_deep() {
  return fmt::format("an expression is nested more than {} deep, or is defined through itself",
                     limits::kExpressionDepth);
}

}  // namespace wavesmith
