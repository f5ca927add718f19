#include "rocisa/instruction.hpp"

#include <fmt/core.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <deque>
#include <map>

#include "rocisa/package.hpp"
#include "wavesmith/lower.hpp"

namespace wavesmith::rocisa {

InstructionClass statement_class;

namespace {

using namespace nb::literals;

Statement& own(Record* self) { return *static_cast<Statement*>(self); }

nb::object type_of(Record* self) {
  PyObject* given = own(self).rare(rare_names().inst_type);
  return given != nullptr ? nb::borrow(given) : nb::getattr(class_named("InstType"), class_of(self).row->inst_type);
}

// With `written` set, only the operands that are written, or only those that are not.
nb::list operands_of(Statement& self, std::optional<bool> written) {
  static const Class& memory = instruction_class("ReadWriteInstruction");
  const bool keeps_gaps = !written && class_of(&self).is_a(memory);
  nb::list found;
  size_t index = 0;
  self.each_operand([&](PyObject* operand) {
    const bool is_written = index < 8 && ((self.shape().written >> index) & 1U) != 0;
    ++index;
    if ((operand != nullptr || keeps_gaps) && written.value_or(is_written) == is_written)
      found.append(or_none(operand));
  });
  return found;
}

// A class's own operands are as many as its mnemonic takes, so only a list of any length can change its length.
void set_sources(Record* record, nb::handle sources) {
  Statement& self = own(record);
  std::vector<PyObject**> slots;
  for (size_t i = 0; i < self.operands().size(); ++i) {
    PyObject*& slot = self.operands()[i];
    if (slot != nullptr && PyTuple_CheckExact(slot)) return assign(slot, nb::borrow(sources));
    if (slot != nullptr && ((self.shape().written >> i) & 1U) == 0) slots.push_back(&slot);
  }
  if (slots.size() != nb::len(sources)) {
    throw std::invalid_argument(
        fmt::format("{} has {} sources, not {}", class_of(record).name, slots.size(), nb::len(sources)));
  }
  for (size_t i = 0; i < slots.size(); ++i) assign(*slots[i], sources[i]);
}

void set_source(Statement& self, int64_t index, nb::handle value) {
  static const Signature kSources("setSrc", "src: list[Operand]");
  nb::list sources = operands_of(self, false);
  if (static_cast<size_t>(index) >= sources.size()) {
    throw std::out_of_range(fmt::format("setSrc: index {} is out of range for {} sources", index, sources.size()));
  }
  sources[index] = value;
  set_sources(&self, nb::steal(kSources.fields[0].accept(sources.ptr())));
}

constexpr Accessor kAccessors[] = {
    {"instType", type_of, [](Record* self, nb::handle type) { own(self).set_rare(rare_names().inst_type, type); }},
    {"srcs", [](Record* self) -> nb::object { return operands_of(own(self), false); }, set_sources}};

void require_scalars(Record* self) {
  own(self).each_operand([&](PyObject* operand) {
    const Register* given = try_as<Register>(operand);
    if (operand != nullptr && (given == nullptr || given->file != Register::File::Scalar)) {
      throw std::invalid_argument(fmt::format("{} takes SGPRs only", class_of(self).name));
    }
  });
}

void default_accumulator(Record* self) {
  const std::span<PyObject*> operands = own(self).operands();
  if (operands[3] == nullptr) operands[3] = Py_XNewRef(operands[0]);
}

// SSetVgprMsb(value, comment) and SBarrier(comment) put the comment in the place of another argument.
template <int kSlot>
void move_comment(Record* self) {
  PyObject*& slot = (&own(self).comment)[kSlot];
  if (slot != nullptr && PyUnicode_Check(slot)) assign(own(self).comment, nb::steal(std::exchange(slot, nullptr)));
}

auto finish_for(Style style) -> void (*)(Record*) {
  if (style == Style::Barrier) return move_comment<1>;
  if (style == Style::Matrix || style == Style::ScaledMatrix) return default_accumulator;
  if (style == Style::Tensor) return require_scalars;
  return style == Style::Bank ? move_comment<2> : nullptr;
}

void add_statement_methods() {
  statement_class.def("getParams", [](Statement& self) { return operands_of(self, {}); })
      .def("getDstParams", [](Statement& self) { return operands_of(self, true); })
      .def("getSrcParams", [](Statement& self) { return operands_of(self, false); })
      .def("setSrc", set_source, "idx"_a, "src"_a)
      .def("setInst", [](Statement& self, const nb::str& text) { self.set_rare(rare_names().mnemonic, text); })
      .def("preStr",
           [](Statement& self) {
             const nb::str text(borrow(&self));
             std::string_view line = view(text.ptr());
             return to_str(line.substr(0, line.find_first_of(" \n")));
           })
      .def("setInlineAsm",
           [](Statement& self, bool on) { self.set_rare(rare_names().inline_asm, on ? Py_True : Py_None); })
      .def(
          "setMemToken",
          [](Statement& self, nb::handle tokens) { nb::setattr(&self.head, rare_names().tokens, tokens); },
          "token"_a.none())
      .def("getMemToken", [](Statement& self) { return or_none(self.rare(rare_names().tokens)); })
      .def("getIssueLatency", issue_latency);
}

void add_methods(Class& type) {
  if (&type == &statement_class) add_statement_methods();
  if (type.depth == 2 && std::string_view(type.row->name) == "CompositeInstruction") {
    type.def("getInstructions", [](Statement& self) {
      nb::list parts;
      for (const nb::object& part : parts_of(self, current_target())) parts.append(part);
      return parts;
    });
  }
  if (const int latency = type.row->issue_latency; latency != 0) {
    type.add("issueLatency",
             nb::cpp_function([latency] { return latency; }, nb::name("issueLatency"), "In quad-cycles."));
  }
}

const Class& class_at(size_t index) {
  static std::vector<const Class*> made(instruction_rows().size());
  static std::deque<InstructionClass> classes;
  if (made[index] != nullptr) return *made[index];
  const InstructionRow& row = instruction_rows()[index];
  const Shape& shape = kShapes[row.shape];
  const bool is_root = std::string_view(shape.base) == "Item";
  const Class& base = is_root ? item_class : instruction_class(shape.base);
  Class& type = is_root ? statement_class : classes.emplace_back();
  type.row = &row;
  const std::string mnemonic = row.mnemonics[0] != '\0' ? fmt::format("`{}`. ", row.mnemonics) : "";
  type.define({.name = fmt::format("instruction.{}", row.name),
               .base = &base,
               .parameters = shape.parameters,
               .slots = shape.slots,
               .doc = trimmed(mnemonic + shape.doc),
               .print = print_function(shape.style),
               .finish = finish_for(shape.style),
               .accessors = kAccessors},
              kIsInstruction);
  add_methods(type);
  return *(made[index] = &type);
}

nb::list all_names() {
  nb::set names(nb::handle(PyModule_GetDict(submodule("instruction").ptr())));
  for (const InstructionRow& row : instruction_rows()) names.add(row.name);
  nb::list sorted(names);
  sorted.sort();
  return sorted;
}

nb::object module_attribute(std::string_view name) {
  if (const Class* type = find_instruction_class(name)) return nb::borrow(type->handle());
  if (name != "__all__")
    throw nb::attribute_error(fmt::format("module 'rocisa.instruction' has no attribute '{}'", name).c_str());
  nb::list names;
  for (const nb::handle each : all_names()) {
    if (!view(each.ptr()).starts_with('_')) names.append(each);
  }
  return names;
}

}  // namespace

const Class* find_instruction_class(std::string_view name) {
  const auto rows = instruction_rows();
  const auto found =
      std::partition_point(rows.begin(), rows.end(), [&](const InstructionRow& row) { return row.name < name; });
  return found != rows.end() && found->name == name ? &class_at(found - rows.begin()) : nullptr;
}

const Class& instruction_class(std::string_view name) {
  const Class* type = find_instruction_class(name);
  return type != nullptr ? *type : throw std::logic_error(fmt::format("rocisa has no class '{}'", name));
}

const Class* class_for(const ChipFacts& facts, std::string_view mnemonic) {
  // By the chip's opcode, so that every spelling finds it. rocisa's own classes come before the generated ones.
  static std::map<const Chip*, std::vector<uint16_t>> tables;
  const Chip& chip = facts.for_spelling();
  const auto opcode = [&](std::string_view name) { return chip.find(spelling(chip, find_mnemonic(name))); };
  std::vector<uint16_t>& table = tables[&chip];
  if (table.empty()) {
    table.resize(chip.opcodes.size());
    for (const InstructionRow& row : instruction_rows()) {
      const Shape& shape = kShapes[row.shape];
      if (shape.style != Style::Plain && shape.style != Style::Buffer) continue;
      uint16_t& entry = table[opcode(std::string_view(row.mnemonics, std::strcspn(row.mnemonics, " ")))];
      if (entry == 0 || shape.is_rocisas) entry = &row - instruction_rows().data() + 1;
    }
    table[0] = 0;
  }
  const uint16_t entry = table[opcode(mnemonic)];
  return entry != 0 ? &class_at(entry - 1) : nullptr;
}

nb::object make_instruction(std::string_view mnemonic, const nb::list& operands, std::string_view modifiers,
                            std::string_view comment) {
  const Class* type = class_for(facts_of(current_target().chip), mnemonic);
  nb::object made = instruction_class("MacroInstruction").handle()(to_str(mnemonic), operands);
  if (type != nullptr && shape_of(*type).operands == operands.size()) {
    const nb::tuple checked = nb::borrow<nb::tuple>(as<MacroCall>(made)->arguments);
    made = blank(*type);
    for (size_t i = 0; i < checked.size(); ++i) assign(as<Statement>(made)->operands()[i], checked[i]);
  }
  assign(as<Statement>(made)->comment, to_str(comment));
  if (!modifiers.empty()) as<Statement>(made)->set_rare(rare_names().modifiers, to_str(trimmed(modifiers)));
  return made;
}

Spelling spell(const InstructionRow& row, const Chip& chip) {
  std::string_view names = row.mnemonics;
  const std::string_view first = names.substr(0, names.find(' '));
  while (!names.empty()) {
    const std::string_view name = take(names, " ");
    std::string lower(name);
    std::transform(lower.begin(), lower.end(), lower.begin(),
                   [](unsigned char letter) { return std::tolower(letter); });
    const Mnemonic neutral = find_mnemonic(lower);
    const Mnemonic spelled = spelling(chip, neutral);
    const uint16_t opcode = chip.find(spelled);
    if (opcode == 0) continue;
    // rocisa's classes keep their spelling where the chip accepts it.
    const bool is_kept = spelled == neutral && kShapes[row.shape].is_rocisas;
    return {is_kept ? name : name_of(chip.opcodes[opcode].mnemonic), true};
  }
  return {first, false};
}

std::string_view listed_mnemonic(const Statement& statement, size_t index) {
  std::string_view names = class_of(&statement).row->mnemonics;
  for (size_t i = 0; i < index; ++i) take(names, " ");
  return take(names, " ");
}

void bind_instructions() {
  instruction_class("Instruction");
  // Making all the classes at once would take several times as long as the rest of the import.
  submodule("instruction").def("__getattr__", module_attribute).def("__dir__", all_names);
  submodule("instruction").attr("InstructionInputVector") = nb::list().type();
  submodule("").def("isMnemonicSupportedByStinkyTofu", [](std::string_view mnemonic, nb::handle isa) {
    const Chip* chip = chip_of(isa);
    return chip != nullptr && chip->find(find_mnemonic(mnemonic)) != 0;
  });
}

}  // namespace wavesmith::rocisa
