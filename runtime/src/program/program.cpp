#include "wavesmith/program.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "program/data.hpp"
#include "syntax/instruction_parser.hpp"
#include "wavesmith/encode.hpp"

namespace wavesmith {
namespace {

template <class Number>
bool read_number(Scanner& scanner, Number& number) {
  const auto [end, error] = std::from_chars(scanner.position(), scanner.rest().end(), number);
  if (error != std::errc() || !is_digit(scanner.peek())) return false;
  scanner.advance(end - scanner.position());
  return true;
}

// What is not of the form `mem(1, 2@1)` is plain comment.
std::vector<MemoryToken> tokens_in(std::string_view comment) {
  constexpr std::string_view kWord = "mem";
  std::vector<MemoryToken> tokens;
  for (size_t at = comment.find('('); at != std::string_view::npos; at = comment.find('(', at + 1)) {
    const std::string_view before = comment.substr(0, at);
    if (!before.ends_with(kWord) || (at > kWord.size() && continues_name(before[at - kWord.size() - 1]))) continue;
    Scanner scanner(comment.substr(at + 1));
    const size_t known = tokens.size();
    bool valid = true;
    do {
      MemoryToken& token = tokens.emplace_back();
      valid = read_number(scanner, token.id) && (!scanner.accept('@') || read_number(scanner, token.distance));
    } while (valid && scanner.accept(','));
    if (!valid || !scanner.accept(')')) tokens.resize(known);
  }
  return tokens;
}

std::string spelled(std::span<const MemoryToken> tokens) {
  std::string text;
  for (const MemoryToken& token : tokens) {
    text += fmt::format("{}{}", text.empty() ? "mem(" : ", ", token.id);
    if (token.distance != 0) text += fmt::format("@{}", token.distance);
  }
  return text + ')';
}

std::string_view without_marks(std::string_view comment) {
  comment = trimmed(comment);
  if (comment.starts_with("/*") && comment.ends_with("*/")) return trimmed(comment.substr(2, comment.size() - 4));
  return trimmed(comment.substr(comment.starts_with(';') ? 1 : std::min<size_t>(2, comment.size())));
}

bool breaks_line(char c) { return c == '\n' || c == '\r' || c == '\0'; }

void collect_symbols(const Symbols& symbols, ExpressionId id, std::vector<SymbolId>& found) {
  const Term& term = symbols.term(id);
  if (term.is_symbol()) found.push_back(term.value);
  if (term.is_leaf()) return;
  collect_symbols(symbols, term.left, found);
  collect_symbols(symbols, term.right, found);
}

// Where an operand starts in an instruction's spelling, found by reading it again.
const char* operand_start(const Program& program, std::string_view spelling, int operand) {
  std::array<const char*, Operands::kCapacity> starts{};
  Symbols scratch;
  scratch.chip = program.target().chip;
  scratch.earlier = &program.data().symbols;
  Scanner scanner(spelling);
  try {
    Instruction unused;
    parse_instruction(scanner, program.target(), scratch, unused, starts);
  } catch (const SyntaxError&) {
    // Its symbols have changed since. The operands up to there are still known.
  }
  return starts.at(operand) != nullptr ? starts.at(operand) : spelling.data();
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

uint64_t fingerprint(const Instruction& instruction, uint32_t assignments) {
  // Each step can be undone, so a change to any one part always shows.
  const auto mix = [](uint64_t hash, uint64_t part) { return std::rotl((hash ^ part) * 0x9e3779b97f4a7c15, 29); };
  uint64_t hash = mix(uint64_t{assignments} << 32 | 1, static_cast<uint64_t>(instruction.mnemonic) << 16 |
                                                           static_cast<uint64_t>(instruction.suffix) << 8);
  for (const Operand& operand : instruction.operands) {
    hash = mix(mix(hash, operand.shape()), operand.value);
  }
  return hash;
}

uint32_t ProgramData::store(const StoredNote& note) {
  const uint32_t id = notes.size();
  notes.push_back(note);
  if (std::vector<MemoryToken> found = tokens_in(note.after()); !found.empty()) {
    const auto [list, is_new] = token_list_numbers.try_emplace(std::move(found), token_lists.size());
    if (is_new) token_lists.emplace_back(list->first);
    notes.back().tokens = list->second;
  }
  return id;
}

void ProgramData::attach_comments(Instruction& entry) {
  if (entry.note == 0) entry.note = store({});
  preambles[entry.note] += std::exchange(pending_comments, {});
}

Diagnostic ProgramData::diagnose(const StoredNote& note, const char* where, std::string message) const {
  constexpr size_t kShown = 200;  // characters on either side of the caret
  const Source& source = sources[note.source];
  Diagnostic diagnostic{std::move(message), std::string(source.name), note.line};
  if (!source.macro.empty()) {
    const Source* outermost = &source;
    while (!sources[outermost->caller].macro.empty()) outermost = &sources[outermost->caller];
    diagnostic.message += fmt::format(" (in {:.60}, expanded from {}:{})", source.macro,
                                      sources[outermost->caller].name, outermost->caller_line);
  }
  if (source.text.empty()) return diagnostic;
  const size_t at = where - source.text.data();
  const size_t start = at == 0 ? 0 : source.text.rfind('\n', at - 1) + 1;
  diagnostic.line += std::count(note.spelling, std::max(note.spelling, where), '\n');
  diagnostic.column = at - start + 1;
  diagnostic.columns_cut = at - start - std::min(at - start, kShown);
  const std::string_view shown = source.text.substr(start + diagnostic.columns_cut, 2 * kShown);
  diagnostic.source_line = shown.substr(0, shown.find('\n'));
  return diagnostic;
}

Program::Program(Target target) : target_(target), data_(std::make_shared<ProgramData>()) {
  data_->sections.push_back({".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR});
  if (target.chip != nullptr) data_->set_chip(*target.chip);
}

void ProgramData::set_chip(const Chip& chip) {
  symbols.chip = &chip;
  xnack = object_facts(chip).xnack ? Setting::Any : Setting::Unsupported;
  sramecc = object_facts(chip).sramecc ? Setting::Any : Setting::Unsupported;
}

Setting Program::xnack() const { return data_->xnack; }

Instruction& Program::add(Instruction instruction) {
  code.push_back(std::move(instruction));
  return admit_last();
}

Instruction& Program::admit_last() {
  Instruction& added = code.back();
  if (added.is_machine()) resolve(target_, added);
  data_->symbols.count_registers(added);
  data_->attach(added);
  return added;
}

void Program::add_label(SymbolId symbol, uint32_t note) {
  Instruction label;
  label.kind = Instruction::Kind::Label;
  label.index = symbol;
  label.note = note;
  try {
    data_->symbols.define_label(symbol);
  } catch (ValueError& error) {
    throw Error({diagnose(label, std::move(error.message))});
  }
  add(std::move(label));
}

void Program::add_comment(std::string_view comment) {
  std::string& out = data_->pending_comments;
  out += "// ";
  for (const char c : comment) breaks_line(c) ? out += "\n// " : out += c;
  out += '\n';
}

void Program::edit(const std::vector<bool>& erased, std::vector<Insertion> insertions) {
  const auto earlier = [](const Insertion& a, const Insertion& b) { return a.before < b.before; };
  if (!std::is_sorted(insertions.begin(), insertions.end(), earlier)) {
    std::stable_sort(insertions.begin(), insertions.end(), earlier);
  }
  // Closing up and then spreading out in place touches no new memory.
  auto next = insertions.begin();
  size_t kept = 0;
  for (size_t index = 0; index <= code.size(); ++index) {
    for (; next != insertions.end() && next->before == index; ++next) next->before = kept;
    if (index == code.size() || (!erased.empty() && erased[index])) continue;
    if (kept != index) code[kept] = std::move(code[index]);
    ++kept;
  }
  code.resize(kept + insertions.size());
  auto end = code.end();
  for (auto insertion = insertions.rbegin(); insertion != insertions.rend(); ++insertion) {
    end = std::move_backward(code.begin() + insertion->before, code.begin() + kept, end);
    kept = insertion->before;
    *--end = std::move(insertion->instruction);
    if (end->is_machine()) resolve(target_, *end);
  }
}

uint32_t Program::add_note(const Note& note) {
  std::string_view comment = note.comment;
  std::string rewritten;
  const bool lacks_tokens = !note.tokens.empty() && !std::ranges::equal(tokens_in(comment), note.tokens);
  if (lacks_tokens || std::any_of(comment.begin(), comment.end(), breaks_line)) {
    rewritten = comment;
    std::replace_if(rewritten.begin(), rewritten.end(), breaks_line, ' ');
    if (lacks_tokens) rewritten += (comment.empty() ? "" : " ") + spelled(note.tokens);
    comment = rewritten;
  }
  std::vector<Source>& sources = data_->sources;
  if (sources.back().name != note.origin || !sources.back().text.empty()) {
    sources.push_back({data_->arena.copy(note.origin)});
  }
  const std::string_view text = data_->arena.join({note.spelling, comment.empty() ? "" : "// ", comment});
  return data_->store({.spelling = text.data(),
                       .spelling_size = static_cast<uint32_t>(note.spelling.size()),
                       .after_size = static_cast<uint32_t>(text.size() - note.spelling.size()),
                       .source = static_cast<uint32_t>(sources.size() - 1),
                       .line = note.line});
}

Note Program::note(const Instruction& instruction) const {
  const StoredNote& stored = data_->notes[instruction.note];
  return {stored.spelled(), without_marks(stored.after()), data_->token_lists[stored.tokens], stored.line,
          data_->sources[stored.source].name};
}

SymbolId Program::symbol(std::string_view name) { return data_->symbols.intern(name); }
size_t Program::symbol_count() const { return data_->symbols.size(); }

std::string_view Program::symbol_name(SymbolId symbol) const {
  const std::string_view name = data_->symbols[symbol].name;
  return name.substr(0, name.size() - (data_->symbols[symbol].is_numbered() ? 1 : 0));
}

bool Program::is_function(SymbolId symbol) const {
  return data_->symbols[symbol].type == STT_FUNC || data_->symbols[symbol].is_kernel;
}

std::optional<int64_t> Program::value_of(std::string_view name) const {
  const SymbolId id = data_->symbols.find(name);
  try {
    return id == kNoSymbol ? std::nullopt : data_->symbols.constant(id);
  } catch (const ValueError& error) {
    throw Error(error.message);
  }
}

Operand Program::reference(SymbolId symbol) {
  try {
    return data_->symbols.leaf({.value = symbol, .op = Operator::Symbol});
  } catch (const ValueError& error) {
    throw Error(error.message);
  }
}

Operand Program::evaluate(std::string_view expression) {
  Scanner scanner(expression);
  try {
    const Operand value = parse_expression(scanner, data_->symbols);
    if (!scanner.at_end()) scanner.fail("expected an operator");
    return value;
  } catch (const SyntaxError& error) {
    throw Error(fmt::format("in '{:.200}': {}", expression, error.message));
  }
}

std::vector<SymbolId> Program::symbols_in(const Operand& operand) const {
  std::vector<SymbolId> found;
  if (operand.kind == Operand::Kind::Expression) collect_symbols(data_->symbols, operand.value, found);
  return found;
}

bool Program::is_label(const Operand& operand) const {
  if (operand.kind != Operand::Kind::Expression) return false;
  const Term& term = data_->symbols.term(operand.value);
  return term.is_symbol() && term.relocation == RelocationType::None &&
         data_->symbols[term.value].state <= Symbol::State::Label;
}

DirectiveKind Program::directive_kind(const Instruction& directive) const {
  const Directive& what = data_->directives[directive.index];
  if (std::holds_alternative<directive::Section>(what)) return DirectiveKind::Section;
  if (std::holds_alternative<directive::Align>(what)) return DirectiveKind::Alignment;
  return what.index() <= kLastDeclaration ? DirectiveKind::Declaration : DirectiveKind::Data;
}

Diagnostic Program::diagnose(const Instruction& instruction, std::string message, int operand) const {
  const StoredNote& note = data_->notes[instruction.note];
  const bool points = operand >= 0 && static_cast<size_t>(operand) < instruction.operands.size();
  if (!data_->sources[note.source].text.empty()) {
    return data_->diagnose(note, points ? operand_start(*this, note.spelled(), operand) : note.spelling,
                           std::move(message));
  }
  Diagnostic diagnostic = data_->diagnose(note, nullptr, std::move(message));
  std::string& line = diagnostic.source_line;
  line = note.spelling_size != 0 ? note.spelled() : print(instruction);
  diagnostic.column = 1 + (points ? operand_start(*this, line, operand) - line.data() : 0);
  if (note.after_size != 0) (line += "  ") += note.after();
  return diagnostic;
}

}  // namespace wavesmith
