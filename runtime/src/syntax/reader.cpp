#include "syntax/reader.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>

#include "object/elf.hpp"
#include "program/room.hpp"
#include "syntax/instruction_parser.hpp"
#include "wavesmith/limits.hpp"

namespace wavesmith {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr size_t kMostRemembered = 16384;
constexpr const char* kNotText = "this is not assembly text in ASCII or UTF-8";

void unify_line_ends(std::string& text) {
  size_t kept = text.find('\r');
  if (kept == std::string::npos) return;
  for (size_t at = kept; at < text.size(); ++at) {
    if (text[at] != '\r' || text[at + 1] != '\n') text[kept++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(kept);
}

// What starts a statement, if it can be a label or a variable: a name, a number, or text in quotes.
std::string_view leading_word(const Scanner& scanner) {
  const std::string_view rest = scanner.rest();
  if (rest.starts_with('"')) return rest.substr(0, rest.find('"', 1) + 1);
  if (!is_digit(scanner.peek())) return scanner.peek_name();
  return rest.substr(0, rest.find_first_not_of("0123456789"));
}

// Generously, from a sample, to spare the arrays their growing.
size_t estimate_lines(std::string_view text) {
  const std::string_view sample = text.substr(text.size() / 2, 8192);
  return 1 + std::count(sample.begin(), sample.end(), '\n') * text.size() / (sample.size() + 1) * 5 / 4;
}

}  // namespace

bool same_word(std::string_view text, std::string_view lower_case) {
  return std::equal(text.begin(), text.end(), lower_case.begin(), lower_case.end(),
                    [](char a, char b) { return (a >= 'A' && a <= 'Z' ? a | 32 : a) == b; });
}

const Reader::Handler* Reader::find_handler(std::span<const Handler> handlers, std::string_view name) {
  const auto found =
      std::find_if(handlers.begin(), handlers.end(), [&](const Handler& known) { return same_word(name, known.name); });
  return found == handlers.end() ? nullptr : &*found;
}

void Reader::configure(const ParseOptions& options) {
  data_.origin = options.file;
  state_.include_folders = options.include_folders;
  state_.reads_files = options.reads_files;
  state_.wave_settled = options.wave != 0;
  wave_option_ = options.wave;
  data_.version = options.code_object_version;
  try {
    if (data_.version != 0 && (data_.version < kOldestVersion || data_.version > kNewestVersion)) {
      throw ValueError{fmt::format("the code object version must be from {} to {}", kOldestVersion, kNewestVersion)};
    }
    if (!options.chip.empty()) set_target(options.chip, options.wave);
  } catch (const ValueError& error) {
    throw Error(error.message);
  }
  state_.features_given = options.chip.contains(':');
  for (const std::string& define : options.defines) {
    const size_t equals = define.find('=');
    read_all(fmt::format(".set {}, {}", define.substr(0, equals),
                         equals == std::string::npos ? "1" : define.substr(equals + 1)),
             "<definitions>", false);
  }
}

void Reader::read_all(std::string text, std::string_view name, bool last) {
  read_file_text(std::move(text), name);
  if (last && errors_.empty()) {
    if (program_.target_.chip == nullptr) throw Error({{kNoChip, std::string(name)}});
    data_.require_complete();
  }
  if (!errors_.empty()) throw Error(std::move(errors_));
}

void Reader::read_file_text(std::string text, std::string_view name) {
  const auto refuse = [&](std::string message) { throw Error({{std::move(message), std::string(name)}}); };
  if (text.size() > limits::kFileBytes) refuse(fmt::format("the text is larger than {} MiB", limits::kFileBytes >> 20));
  if (text.contains('\0')) refuse(kNotText);
  unify_line_ends(text);
  std::string_view kept = data_.arena.adopt(std::move(text));
  if (kept.starts_with(kByteOrderMark)) kept.remove_prefix(kByteOrderMark.size());
  const size_t estimate = std::min(estimate_lines(kept), limits::kStatements);
  make_room(program_.code, estimate);
  make_room(data_.notes, estimate);
  remembered_.resize(std::max(remembered_.size(), std::bit_floor(std::min(estimate, kMostRemembered))));
  data_.sources.push_back({data_.arena.copy(name), kept});
  read({kept, static_cast<uint32_t>(data_.sources.size() - 1), 1});
}

void Reader::read(const Body& body) {
  Statements statements(body);
  Statements* outer = std::exchange(statements_, &statements);
  for (bool more = true; more && leaving_ == Leaving::No;) {
    try {
      more = statements.next();
      if (!more) keep_comments();
      if (more && !recall()) statement(Scanner(statements.code));
    } catch (SyntaxError& error) {
      report(error.where, std::move(error.message));
    } catch (ValueError& error) {
      report(statements.code.data(), std::move(error.message));
    }
  }
  statements_ = outer;
}

void Reader::statement(Scanner scanner) {
  std::string_view word;
  Scanner after = scanner;
  for (;; label(scanner, word)) {
    if (scanner.at_end()) return;
    word = leading_word(scanner);
    after = scanner;
    after.advance(word.size());
    if (word.empty() || after.peek() != ':' || state_.skipping()) break;
  }
  const bool dotted = word.starts_with('.');
  if ((dotted && conditional(after, word)) || state_.skipping()) return;
  if (after.peek() == '=' && after.peek(1) != '=') {
    const std::string_view name = parse_symbol_name(scanner);
    scanner.expect('=');
    return assign(scanner, name);
  }
  if (const auto macro = state_.macros.find(word); macro != state_.macros.end()) {
    return call(*std::shared_ptr(macro->second), after);  // the copy outlives a .purgem
  }
  if (!dotted) return instruction(scanner);
  if (!kernel_directive(after, word) && !expansion_directive(after, word)) directive(after, word);
}

void Reader::label(Scanner& scanner, std::string_view word) {
  Instruction entry;
  entry.kind = Instruction::Kind::Label;
  if (is_digit(word[0])) {
    scanner.advance(word.size());
    entry.index = data_.symbols.define_numbered_label(word);
  } else {
    entry.index = data_.symbols.intern(parse_symbol_name(scanner));
    data_.symbols.define_label(entry.index);
  }
  const char* end = scanner.position() + 1;
  scanner.expect(':');
  const char* start = statements_->code.data();
  entry.note =
      take_note(scanner.at_end() ? statements_->note : statements_->split(end - start, scanner.position() - start));
  program_.add(std::move(entry));
}

bool Reader::recall() {
  hash_ = XXH3_64bits(statements_->code.data(), statements_->code.size());
  const Remembered known = remembered_[hash_ & (remembered_.size() - 1)];
  if (known.tag != hash_ >> 32 || known.epoch != data_.symbols.epoch) return false;
  const StoredNote& earlier = data_.notes[known.note];
  if (earlier.spelled() != statements_->code || state_.skipping() || state_.in_kernel) return false;
  statements_->note.fingerprint = earlier.fingerprint;
  Instruction& entry = program_.code.emplace_back(program_.code[known.index]);
  entry.note = take_note(statements_->note);
  data_.attach(entry);
  return true;
}

void Reader::instruction(Scanner& scanner) {
  require_chip(scanner);
  if (state_.in_kernel) scanner.fail("expected .end_amdhsa_kernel before an instruction");
  const Remembered place{static_cast<uint32_t>(hash_ >> 32), static_cast<uint32_t>(program_.code.size()),
                         static_cast<uint32_t>(data_.notes.size()), data_.symbols.epoch};
  const size_t terms = data_.symbols.term_count();
  Instruction& entry = program_.code.emplace_back(Mnemonic::None);
  try {
    parse_instruction(scanner, program_.target_, data_.symbols, entry);
    entry.note = take_note(statements_->note);
  } catch (...) {
    program_.code.pop_back();
    throw;
  }
  program_.admit_last();
  if (data_.symbols.term_count() == terms) remembered_[hash_ & (remembered_.size() - 1)] = place;
}

uint32_t Reader::take_note(const StoredNote& note) {
  if (data_.notes.size() > limits::kStatements) {
    give_up(statements_->code.data(), fmt::format("the program has more than {} statements", limits::kStatements));
  }
  return data_.store(note);
}

// For a statement that leaves no entry.
void Reader::keep_comments() {
  const std::string_view before = statements_->note.before();
  std::string& kept = data_.pending_comments;
  kept += before.substr(0, before.find_last_not_of(" \t") + 1);
  if (!kept.empty() && kept.back() != '\n') kept += '\n';
}

void Reader::emit(Directive directive) {
  Instruction entry;
  entry.kind = Instruction::Kind::Directive;
  entry.note = take_note(statements_->note);
  if (directive.index() != 0) {
    entry.index = data_.directives.size();
    data_.directives.push_back(std::move(directive));
  }
  program_.add(std::move(entry));
}

void Reader::report(const char* where, std::string message) {
  const std::string_view code = statements_->code;
  const StoredNote& note = statements_->note;
  if (std::any_of(code.begin(), code.end(), [](unsigned char c) { return c < '\t' || (c > '\r' && c < ' '); })) {
    throw Error({{kNotText, std::string(data_.sources[note.source].name), note.line}});
  }
  // Text pasted from a page or a PDF has spaces and dashes that look like the plain ones.
  if (const auto at = static_cast<size_t>(where - code.data()); at < code.size() && (code[at] & 0x80) != 0)
    message += "; the character here is not ASCII";
  errors_.push_back(data_.diagnose(note, note.spelling + (where - code.data()), std::move(message)));
  if (errors_.size() < limits::kErrors) return;
  errors_.push_back({"too many errors; the rest of the input was not read"});
  throw Error(std::move(errors_));
}

// For a limit: reading on would only meet it again.
void Reader::give_up(const char* where, std::string message) {
  report(where, std::move(message));
  throw Error(std::move(errors_));
}

void Reader::require_chip(const Scanner& scanner) {
  if (program_.target_.chip == nullptr) give_up(scanner.position(), kNoChip);
}

void Reader::expect_end(const Scanner& scanner) {
  if (!scanner.at_end()) scanner.fail("expected the end of the line");
}

int64_t Reader::integer_in(Scanner& scanner, int64_t lowest, int64_t highest, std::string_view what) {
  const Scanner start = scanner;
  const int64_t value = parse_integer(scanner, data_.symbols);
  if (value < lowest || value > highest) {
    start.fail(fmt::format("{} must be from {} to {}, not {}", what, lowest, highest, value));
  }
  return value;
}

void ProgramData::require_complete() const {
  if (reader.in_kernel) throw Error({diagnose(kernels.back().note, "this kernel has no .end_amdhsa_kernel")});
  if (reader.conditions.empty()) return;
  const OpenIf& open = reader.conditions.back();
  throw Error({diagnose({.spelling = open.where, .source = open.source, .line = open.line}, open.where,
                        "this condition has no .endif")});
}

void Program::append(std::string text, std::string_view origin) {
  Reader(*this).read_all(std::move(text), origin, false);
}

bool Program::skipping() const { return data_->reader.skipping(); }

Program parse(std::string text, const ParseOptions& options) {
  Program program({});
  Reader reader(program);
  reader.configure(options);
  reader.read_all(std::move(text), options.file, true);
  return program;
}

}  // namespace wavesmith
