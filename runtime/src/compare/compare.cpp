#include "wavesmith/compare.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "program/data.hpp"
#include "wavesmith/check.hpp"
#include "wavesmith/code_object.hpp"
#include "wavesmith/encode.hpp"
#include "wavesmith/schedule.hpp"

namespace wavesmith {
namespace {

// A linker may give sections another order.
void sort_sections(Object& object) {
  const std::vector names(std::from_range, object.sections | std::views::transform(&Object::Section::name));
  std::sort(object.sections.begin(), object.sections.end(),
            [](const auto& a, const auto& b) { return a.name < b.name; });
  std::map<std::string_view, uint32_t> numbers;
  for (uint32_t number = 0; const Object::Section& section : object.sections) numbers[section.name] = number++;
  for (Object::Symbol& symbol : object.symbols) {
    if (symbol.section < names.size()) symbol.section = numbers[names[symbol.section]];
  }
}

// Text that assembles to the same code, with local labels named after their addresses. It is equal where the code is.
std::string listing(const Program& program) {
  Object object = assemble(program);
  std::set<std::string> kept;
  for (const Kernel& kernel : program.kernels())
    kept.insert({std::string(kernel.name), fmt::format("{}.kd", kernel.name)});
  for (Object::Symbol& symbol : object.symbols) {
    if (symbol.binding == STB_LOCAL && !kept.contains(symbol.name)) symbol = {"", symbol.section, symbol.value};
    if (symbol.type != STT_OBJECT) symbol.size = 0;
  }
  sort_sections(object);
  return disassemble(object, program.target().wave);
}

bool uses_address(const Instruction& instruction) {
  return std::any_of(instruction.operands.begin(), instruction.operands.end(),
                     [](const Operand& operand) { return operand.kind == Operand::Kind::Expression; });
}

// All that the verifier does not look into: descriptors, metadata, data, and arithmetic on labels.
std::string listing_around_code(Program program) {
  std::erase_if(program.code, [](const Instruction& entry) { return entry.is_machine() && !uses_address(entry); });
  return listing(program);
}

// The verifier takes every directive for a boundary, but naming a number is no difference between two programs.
Program without_constants(Program program) {
  std::erase_if(program.code, [&](const Instruction& entry) {
    if (entry.kind != Instruction::Kind::Directive) return false;
    const auto* assignment = std::get_if<directive::Assignment>(&program.data().directives[entry.index]);
    return assignment != nullptr && program.data().symbols[assignment->symbol].state == Symbol::State::Constant;
  });
  return program;
}

std::string first_differing_line(std::string_view first, std::string_view second) {
  const size_t same = std::mismatch(first.begin(), first.end(), second.begin(), second.end()).first - first.begin();
  const size_t start = first.substr(0, same).rfind('\n') + 1;
  const auto line = [&](std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\n", start), text.size()));
    return text.empty() ? "(nothing more)" : text.substr(0, text.find('\n'));
  };
  return fmt::format("< {}\n> {}\n", line(first), line(second));
}

class Stream {
 public:
  explicit Stream(const Program& program) : program_(program), label_positions_(program.symbol_count(), SIZE_MAX) {
    for (const Instruction& entry : program.code) {
      if (entry.is_machine()) instructions_.push_back(&entry);
      if (entry.kind == Instruction::Kind::Label) label_positions_[entry.index] = instructions_.size();
    }
  }

  [[nodiscard]] size_t size() const { return instructions_.size(); }

  // With no address filled in, so that an insertion does not change every branch across it.
  [[nodiscard]] auto words(size_t index) const {
    MachineCode code;
    (void)encode(program_.target(), *instructions_[index], code);
    return code.words;
  }

  [[nodiscard]] std::vector<size_t> targets(size_t index) const {
    std::vector<size_t> positions;
    for (const Operand& operand : instructions_[index]->operands) {
      for (const SymbolId label : program_.symbols_in(operand)) positions.push_back(label_positions_[label]);
    }
    return positions;
  }

  [[nodiscard]] std::string show(size_t index) const {
    if (index == size()) return "(nothing more)";
    const Diagnostic place = program_.diagnose(*instructions_[index], {});
    const std::string line = place.line == 0 ? "" : fmt::format(":{}", place.line);
    return fmt::format("{}{}: {}", place.file, line, program_.print(*instructions_[index]));
  }

 private:
  const Program& program_;
  std::vector<const Instruction*> instructions_;
  std::vector<size_t> label_positions_;
};

// Empty if both have the same instructions, which lead to the same places.
std::string first_differing_instruction(const Stream& first, const Stream& second) {
  const size_t shared = std::min(first.size(), second.size());
  size_t index = 0;
  while (index < shared && first.words(index) == second.words(index)) ++index;
  if (index == first.size() && index == second.size()) {
    for (index = 0; index < shared && first.targets(index) == second.targets(index);) ++index;
    if (index == shared) return {};
  }
  return fmt::format("< {}\n> {}\n", first.show(index), second.show(index));
}

// A reordering may be wrong for want of a wait or a no-op, which the verifier leaves to check().
std::string new_finding(const Program& first, const Program& second) {
  const auto identity = [](const Finding& finding) {
    return fmt::format("{}\n{}\n{}", finding.rule, finding.fault.source_line,
                       finding.cause ? finding.cause->source_line : "");
  };
  std::multiset<std::string> known;
  for (const Finding& finding : check(first)) known.insert(identity(finding));
  for (const Finding& finding : check(second)) {
    if (!known.extract(identity(finding))) return finding.text() + '\n';
  }
  return {};
}

}  // namespace

Comparison compare(const Program& first, const Program& second) {
  const Target &a = first.target(), &b = second.target();
  if (a.chip != b.chip || a.wave != b.wave) {
    return {Likeness::Different,
            fmt::format("< {}, wave{}\n> {}, wave{}\n", a.chip->name, a.wave, b.chip->name, b.wave)};
  }
  const std::string first_listing = listing(first), second_listing = listing(second);
  if (first_listing == second_listing) return {first.text() == second.text() ? Likeness::SameText : Likeness::SameCode};

  const std::string where = first_differing_instruction(Stream(first), Stream(second));
  if (where.empty()) return {Likeness::Different, first_differing_line(first_listing, second_listing)};
  const std::vector<Diagnostic> faults = verify(without_constants(first), without_constants(second));
  if (!faults.empty()) {
    // The verifier adds something only where it points past instructions that merely moved.
    const Diagnostic& fault = faults.front();
    const bool further = fault.line != 0 && !where.contains(fmt::format("> {}:{}:", fault.file, fault.line));
    return {Likeness::Different, further ? where + fault.text("note") + '\n' : where};
  }
  const std::string first_rest = listing_around_code(first), second_rest = listing_around_code(second);
  if (first_rest != second_rest) return {Likeness::Different, first_differing_line(first_rest, second_rest)};
  const std::string finding = new_finding(first, second);
  return {finding.empty() ? Likeness::Reordering : Likeness::Different, where + finding};
}

std::string Comparison::text() const {
  constexpr std::array kVerdicts{"same text", "same machine code", "a valid reordering", "different"};
  return fmt::format("{}\n{}", kVerdicts.at(static_cast<size_t>(likeness)), detail);
}

std::optional<Likeness> find_likeness(std::string_view word) {
  if (word == "text") return Likeness::SameText;
  if (word == "code") return Likeness::SameCode;
  if (word == "reordering") return Likeness::Reordering;
  return std::nullopt;
}

}  // namespace wavesmith
