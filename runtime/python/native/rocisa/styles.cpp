// The text of instructions, a function for each Style.
#include <fmt/core.h>

#include <algorithm>

#include "rocisa/instruction.hpp"
#include "wavesmith/comments.hpp"

namespace wavesmith::rocisa {
namespace {

Statement& own(Record* record) { return *static_cast<Statement*>(record); }

// The slots after the operands and the modifiers.
template <size_t kCount>
std::array<PyObject*, kCount> settings(Statement& self) {
  return *reinterpret_cast<std::array<PyObject*, kCount>*>(self.modifiers().data() + self.modifiers().size());
}

std::string_view mnemonic(Printer& printer, Statement& self) {
  if (self.extra != nullptr) {
    if (PyObject* given = self.rare(rare_names().mnemonic)) return view(given);
  }
  const std::string_view name = mnemonic_of(class_of(&self), printer.facts);
  return !name.empty() ? name : throw std::runtime_error(fmt::format("{} has no mnemonic", class_of(&self).name));
}

void print_parts(Printer& printer, Statement& self, const std::vector<nb::object>& parts, std::string_view between) {
  for (const nb::object& part : parts) {
    if (&part != parts.data() && self.rare(rare_names().inline_asm) == nullptr) printer << between;
    printer.print(part.ptr());
  }
}

bool print_expanded(Printer& printer, Statement& self) {
  const std::vector<nb::object> parts = parts_of(self, printer.target);
  print_parts(printer, self, parts, "");
  return !parts.empty();
}

bool is_expanded(Printer& printer, Statement& self) {
  return !spelling_of(class_of(&self), printer.facts).exists && print_expanded(printer, self);
}

void print_as(std::string_view name, Printer& printer, Statement& self) {
  Line line(printer, self);
  printer << name;
  line.operands(self.operands());
  line.end();
}

void print_plain(Printer& printer, Record* record) {
  if (!is_expanded(printer, own(record))) print_as(mnemonic(printer, own(record)), printer, own(record));
}

void print_macro_call(Printer& printer, Record* record) {
  print_as(view(static_cast<MacroCall*>(record)->name), printer, own(record));
}

void print_mask(Printer& printer, Record* record) {
  print_as(listed_mnemonic(own(record), printer.target.wave == 32 ? 1 : 0), printer, own(record));
}

void print_composite(Printer& printer, Record* record) {
  if (spelling_of(class_of(record), printer.facts).exists) return print_plain(printer, record);
  print_parts(printer, own(record), parts_of(own(record), printer.target), "\n");
}

void print_wait(Printer& printer, Record* record) {
  print_parts(printer, own(record), parts_of(own(record), printer.target), "\n");
}

void print_compare_exec(Printer& printer, Record* record) {
  const bool is_native = printer.facts["CMPXWritesSGPR"] != 0 || own(record).operands()[0] == nullptr;
  if (is_native || !print_expanded(printer, own(record))) print_plain(printer, record);
}

bool is_off(PyObject* address) {
  if (address == nullptr) return true;
  if (PyUnicode_Check(address)) return view(address) == "off";
  const Register* given = as_register(address);
  return given != nullptr && given->has(Register::kOff);
}

void print_buffer(Printer& printer, Record* record) {
  Statement& self = own(record);
  if (is_expanded(printer, self)) return;
  Line line(printer, self);
  printer << mnemonic(printer, self);
  line.operands(self.operands());
  if (!printer.facts.constant_soffset && printer.text().ends_with(", 0")) {
    printer.truncate(printer.size() - 1);
    printer << "null";
  }
  const auto* given = as<MemoryModifiers>(self.modifiers()[0]);
  const std::string_view text = self.extra != nullptr ? view(self.rare(rare_names().modifiers)) : "";
  const bool has_mode = (given != nullptr && flag(given->offen)) || text.contains("offen") || text.contains("idxen");
  const bool lacks_mode = !has_mode && !is_off(self.operands()[1]);
  const bool has_offset = lacks_mode && given != nullptr && number(given->offset) != 0;
  if (has_offset) printer << " offen";
  line.modifiers();
  if (lacks_mode && !has_offset) printer << " offen offset:0";
  line.end();
}

void print_prefetch(Printer& printer, Record* record) {
  Statement& self = own(record);
  if (printer.facts[class_of(record).row->capability] == 0) {
    throw std::runtime_error(fmt::format("{} is not supported on this chip", mnemonic(printer, self)));
  }
  Line line(printer, self);
  printer << mnemonic(printer, self);
  line.operands(self.operands());
  if (self.operands().back() == nullptr) printer << ", off";
  line.end();
}

void print_returning_atomic(Printer& printer, Record* record) {
  Statement& self = own(record);
  Line line(printer, self);
  printer << mnemonic(printer, self);
  line.operands(self.operands());
  if (self.operands()[0] != nullptr) print_returning(printer, as<MemoryModifiers>(self.modifiers()[0]));
  line.end();
}

void print_scoped(Printer& printer, Record* record) {
  Line line(printer, own(record));
  printer << mnemonic(printer, own(record));
  print_scope(printer, settings<1>(own(record))[0]);
  line.end();
}

// The second half is either three more operands, or another instruction.
void print_dual(Printer& printer, Record* record) {
  Statement& self = own(record);
  const bool has_both = self.shape().is_rocisas;
  const size_t first = has_both ? self.operands().size() / 2 : self.operands().size() - 1;
  Line line(printer, self);
  printer << mnemonic(printer, self);
  line.operands(self.operands().first(first));
  if (has_both) {
    printer << " :: " << mnemonic(printer, self);
    line.operands(self.operands().subspan(first));
  } else if (auto* second = try_as<Statement>(self.operands().back())) {
    if (second->style() != Style::Dual || second->shape().is_rocisas || second->operands().back() != nullptr) {
      throw std::invalid_argument("`second` must be one half of a dual-issue pair");
    }
    printer << " :: " << mnemonic(printer, *second);
    line.operands(second->operands());
  }
  line.end();
}

void print_repeated(Printer& printer, Record* record) {
  for (int64_t count = number(own(record).operands()[0]); count > 0; --count) {
    Line line(printer, own(record));
    printer << mnemonic(printer, own(record));
    line.end();
  }
}

// It is no instruction. A directive is a boundary to the scheduler, and this one changes nothing.
void print_fence(Printer& printer, Record* record) {
  Line line(printer, own(record));
  printer << (printer.for_parser ? ".p2align 2" : "// scheduling_fence");
  line.end();
}

int barrier_id(Printer& printer, PyObject* cluster) {
  return flag(cluster) && printer.facts["HasClusterBarrier"] != 0 ? -3 : -1;
}

void print_barrier(Printer& printer, Record* record) {
  Statement& self = own(record);
  if (printer.facts["HasNewBarrier"] == 0) return print_as(listed_mnemonic(self, 0), printer, self);
  const auto [separate, waits, cluster] = settings<3>(self);
  const auto half = [&, id = barrier_id(printer, cluster)](bool is_wait) {
    return fmt::format("{} {}", listed_mnemonic(self, is_wait ? 2 : 1), id);
  };
  if (flag(separate)) return print_as(half(flag(waits)), printer, self);
  if (!printer.for_parser) return print_as(half(false) + " \n" + half(true), printer, self);
  print_as(half(false), printer, self);
  print_as(half(true), printer, self);
}

void print_barrier_signal(Printer& printer, Record* record) {
  Statement& self = own(record);
  print_as(fmt::format("{} {}", mnemonic(printer, self), barrier_id(printer, settings<1>(self)[0])), printer, self);
}

void print_bank(Printer& printer, Record* record) {
  Statement& self = own(record);
  int64_t value = 0;
  for (size_t i = 0; i < self.operands().size(); ++i) value |= number(self.operands()[i]) << (2 * i);
  Line line(printer, self);
  printer << mnemonic(printer, self) << ' ' << value;
  line.end();
  if (printer.banks != nullptr) printer.banks->set_by_author(static_cast<int>(value & 0xff));
}

void print_packed_wait(Printer& printer, Record* record) {
  Statement& self = own(record);
  const int64_t scalar = number(self.operands()[0]);
  const int64_t vector = number(self.operands()[1]);
  if (scalar == -1 && vector == -1) return;
  // TensileLite's kernels stop at 15 even where the counter is wider. A lower count only waits longer.
  const int most_scalar = std::min(printer.facts["MaxLgkmcnt"], 15);
  Line line(printer, self);
  printer << mnemonic(printer, self) << ' ';
  if (scalar == 0 && vector == 0) {
    printer << '0';
  } else {
    if (scalar != -1) printer << "lgkmcnt(" << std::min<int64_t>(scalar, most_scalar) << (vector != -1 ? "), " : ")");
    if (vector != -1) printer << "vmcnt(" << std::min<int64_t>(vector, printer.facts["MaxVmcnt"]) << ')';
  }
  line.end();
}

void print_counter_wait(Printer& printer, Record* record) {
  constexpr int kWidest = 63;
  Statement& self = own(record);
  const std::string_view limit = class_of(record).row->capability;
  const int most = printer.facts[limit] != 0 ? printer.facts[limit] : kWidest;
  const int64_t count = number(self.operands()[0]);
  Line line(printer, self);
  printer << listed_mnemonic(self, 0) << ' ';
  if (const std::string_view operand = listed_mnemonic(self, 1); !operand.empty()) printer << operand << ' ';
  printer << (limit.empty() ? count : std::min<int64_t>(count, most));
  line.end();
}

void print_alu_wait(Printer& printer, Record* record) {
  Statement& self = own(record);
  std::string text;
  for (size_t i = 0; i < self.operands().size(); ++i) {
    const int64_t count = number(self.operands()[i]);
    if (count != -1) text += fmt::format(" depctr_{}({})", view(class_of(record).signature.fields[i].name), count);
  }
  if (text.empty() || printer.facts[class_of(record).row->capability] == 0) return;
  Line line(printer, self);
  printer << mnemonic(printer, self) << text;
  line.end();
}

void print_delay(Printer& printer, Record* record) {
  Statement& self = own(record);
  if (printer.facts[class_of(record).row->capability] == 0) return;
  const auto dependency = [](PyObject* unit, PyObject* distance) {
    static constexpr std::array<std::string_view, 3> kUnits{"VALU_DEP_", "TRANS32_DEP_", "SALU_CYCLE_"};
    const bool is_none = number(distance) == 0 || number(unit) >= std::ssize(kUnits);
    return is_none ? "NO_DEP" : fmt::format("{}{}", kUnits[number(unit)], number(distance));
  };
  const auto [unit, distance, skip, second_unit, second_distance] = settings<5>(self);
  std::string text = fmt::format("{} instid0({})", mnemonic(printer, self), dependency(unit, distance));
  if (second_unit != nullptr) {
    const int64_t skipped = number(skip);
    const std::string word = skipped > 1 ? fmt::format("SKIP_{}", skipped - 1) : skipped == 1 ? "NEXT" : "SAME";
    text += fmt::format(" | instskip({}) | instid1({})", word, dependency(second_unit, second_distance));
  }
  print_as(text, printer, self);
}

}  // namespace

Line::Line(Printer& printer, Statement& statement) : printer_(printer), statement_(statement) {
  const bool is_quoted = statement.extra != nullptr && statement.rare(rare_names().inline_asm) != nullptr;
  if (printer.banks != nullptr && !is_quoted) printer.banks->before(printer, statement);
  start_ = printer.size();
  if (is_quoted) printer << '"';
}

void Line::operands(std::span<PyObject*> list) {
  bool is_first = true;
  for (PyObject* operand : list) {
    if (operand == nullptr) continue;
    if (PyTuple_CheckExact(operand)) {
      if (!is_first && PyTuple_GET_SIZE(operand) != 0) printer_ << ',';
      operands({&PyTuple_GET_ITEM(operand, 0), static_cast<size_t>(PyTuple_GET_SIZE(operand))});
    } else {
      if (!std::exchange(is_first, false)) printer_ << ',';
      (printer_ << ' ').print(operand);
    }
  }
}

void Line::modifiers() {
  has_modifiers_ = true;
  for (PyObject* modifier : statement_.modifiers()) {
    if (modifier != nullptr) printer_.print(modifier);
  }
  if (statement_.extra == nullptr) return;
  for (PyObject* name : rare_names().vector_modifiers) {
    if (PyObject* modifier = statement_.rare(name)) printer_.print(modifier);
  }
  if (const std::string_view text = view(statement_.rare(rare_names().modifiers)); !text.empty())
    printer_ << ' ' << text;
}

void Line::end() {
  if (!has_modifiers_) modifiers();
  const std::string_view comment = printer_.with_comments ? view(statement_.comment) : "";
  if (statement_.extra != nullptr && statement_.rare(rare_names().inline_asm) != nullptr) printer_ << R"(\n\t")";
  if (printer_.for_parser && (statement_.extra != nullptr || comment.contains("mem("))) {
    return end_with_tokens(std::string(comment));
  }
  printer_.end_line(start_, comment);
}

void Line::end_with_tokens(std::string comment) {
  comment = without_tokens(std::move(comment));
  const auto* given = as<MemoryTokens>(statement_.rare(rare_names().tokens));
  std::string tokens;
  for (const int64_t token : numbers(given != nullptr ? given->tokens : nullptr)) {
    tokens += fmt::format("{}{}", tokens.empty() ? "mem(" : ", ", static_cast<uint32_t>(token));
  }
  if (!tokens.empty()) comment = tokens + (comment.empty() ? ")" : ") ") + comment;
  printer_.end_line(start_, comment);
}

PrintFunction print_function(Style style) {
  switch (style) {
    case Style::Plain:
    case Style::Tensor:
      return print_plain;
    case Style::Macro:
      return print_macro_call;
    case Style::Buffer:
      return print_buffer;
    case Style::Prefetch:
      return print_prefetch;
    case Style::Returning:
      return print_returning_atomic;
    case Style::Scope:
      return print_scoped;
    case Style::Mask:
      return print_mask;
    case Style::Dual:
      return print_dual;
    case Style::Repeat:
      return print_repeated;
    case Style::Fence:
      return print_fence;
    case Style::Barrier:
      return print_barrier;
    case Style::BarrierSignal:
      return print_barrier_signal;
    case Style::Bank:
      return print_bank;
    case Style::Wait:
      return print_wait;
    case Style::PackedWait:
      return print_packed_wait;
    case Style::CounterWait:
      return print_counter_wait;
    case Style::AluWait:
      return print_alu_wait;
    case Style::Delay:
      return print_delay;
    case Style::Composite:
      return print_composite;
    case Style::CompareExec:
      return print_compare_exec;
    case Style::Matrix:
    case Style::ScaledMatrix:
    case Style::SparseMatrix:
      return print_matrix;
  }
  return nullptr;
}

}  // namespace wavesmith::rocisa
