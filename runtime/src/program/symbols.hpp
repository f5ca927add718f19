// The symbol table, and the expressions that wait for layout.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "program/arena.hpp"
#include "wavesmith/code_object.hpp"

namespace wavesmith {

constexpr SymbolId kNoSymbol = UINT32_MAX;

struct Symbol {
  enum class State : uint8_t {
    Undefined,
    Label,
    Constant,
    Alias,  // set to an expression that was not known then; `value` is its ExpressionId
  };

  std::string_view name;
  int64_t value = 0;
  State state = State::Undefined;
  bool referenced = false;  // by a term, which must keep meaning the present value
  uint8_t binding = 0;
  uint8_t type = 0;
  uint8_t visibility = 0;
  bool declared_local = false;
  bool is_kernel = false;

  // The label `1:` has the name `1f`.
  [[nodiscard]] bool is_numbered() const { return !name.empty() && name[0] >= '0' && name[0] <= '9'; }
};

enum class Operator : uint8_t {
  // clang-format off
  Constant, Symbol, Here, NextLabel, PreviousLabel,
  LogicalOr, LogicalAnd, Equal, NotEqual, LessOrEqual, GreaterOrEqual, ShiftLeft, ShiftRight, Less, Greater,
  Add, Subtract, Or, Xor, And, OrNot, Multiply, Divide, Remainder,
  Max, AlignTo, TotalVgprs, ExtraSgprs, Pair,  // ExtraSgprs takes three values: a Pair, and the third
  // clang-format on
};

struct Term {
  int64_t value = 0;  // a constant, or a SymbolId
  ExpressionId left = 0;
  ExpressionId right = 0;
  Operator op = Operator::Constant;
  RelocationType relocation = RelocationType::None;  // as in f@rel32@lo
  uint16_t depth = 0;

  [[nodiscard]] bool is_leaf() const { return op <= Operator::PreviousLabel; }
  [[nodiscard]] bool is_symbol() const { return is_leaf() && op != Operator::Constant && op != Operator::Here; }
};

// Thrown where a value cannot be had, and given a place by the caller.
struct ValueError {
  std::string message;
};

std::string too_deep();
constexpr const char* kNoChip = "no chip is named yet: start with .amdgcn_target, or give one as an option";

class Symbols {
 public:
  [[nodiscard]] size_t size() const { return symbols_.size(); }
  Symbol& operator[](SymbolId id) { return symbols_[id]; }
  const Symbol& operator[](SymbolId id) const { return symbols_[id]; }

  [[nodiscard]] SymbolId find(std::string_view name) const;
  SymbolId intern(std::string_view name);

  // These throw ValueError for a symbol that cannot be defined again.
  void define_label(SymbolId id);
  SymbolId assign(std::string_view name, const Operand& value);
  // `1:` is the label that `1f` has meant so far, and that `1b` means from here on.
  SymbolId define_numbered_label(std::string_view number);
  SymbolId numbered_label(std::string_view number, bool next);

  // The highest registers used so far, plus one: .amdgcn.next_free_vgpr and .amdgcn.next_free_sgpr.
  void count_registers(const Instruction& instruction) {
    for (const Operand& operand : instruction.operands) {
      if (operand.kind == Operand::Kind::Vgpr) count_register(next_free_[0], operand);
      if (operand.kind == Operand::Kind::Sgpr) count_register(next_free_[1], operand);
    }
  }
  // Defines a name such as .amdgcn.gfx_generation_number with its present value; kNoSymbol if it is not one of those.
  SymbolId predefine(std::string_view name);
  SymbolId predefine_or_intern(std::string_view name);

  [[nodiscard]] const Term& term(ExpressionId id) const { return terms_[id]; }
  [[nodiscard]] size_t term_count() const { return terms_.size(); }
  Operand leaf(const Term& term);
  // For values of which one is not known yet. Throws ValueError.
  Operand combine(Operator op, const Operand& left, const Operand& right);
  [[nodiscard]] int64_t apply(Operator op, int64_t left, int64_t right) const;
  // A symbol's value, if it depends on no label and on nothing undefined.
  std::optional<int64_t> constant(SymbolId id, unsigned depth = 0);

  const Chip* chip = nullptr;
  // Grows whenever the same words may have come to mean something else.
  uint32_t epoch = 1;
  // Lends its last integers to a table that reads a statement again, to find where an operand starts.
  const Symbols* earlier = nullptr;

 private:
  static void count_register(int64_t& next_free, const Operand& operand) {
    if (operand.value > next_free - operand.count) [[unlikely]]
      next_free = std::min<int64_t>(operand.value, INT32_MAX) + operand.count;
  }
  [[nodiscard]] size_t slot_of(std::string_view name) const;
  SymbolId replace(std::string_view name);
  std::optional<int64_t> fold(ExpressionId id, unsigned depth);

  Arena names_;
  std::vector<Symbol> symbols_;
  std::vector<SymbolId> slots_;
  std::vector<Term> terms_;
  std::array<int64_t, 2> next_free_{};
};

}  // namespace wavesmith
