// What chooses and multiplies text: conditions, macros, repeats and includes.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "syntax/reader.hpp"
#include "wavesmith/files.hpp"
#include "wavesmith/limits.hpp"

namespace wavesmith {
namespace {

// What an expansion and an include count for at least, so that empty ones cannot run without end.
constexpr size_t kLeastExpansion = 32;
constexpr size_t kLeastInclude = 4096;

constexpr auto kTests =
    std::to_array<std::string_view>({".if", ".ifne", ".ifeq", ".ifgt", ".ifge", ".iflt", ".ifle", ".ifdef", ".ifndef",
                                     ".ifnotdef", ".ifb", ".ifnb", ".ifc", ".ifnc", ".ifeqs", ".ifnes"});

bool is_operator(char c) { return std::string_view("+-~/*=|^&!<>").contains(c); }

// A comma ends an argument, and so do blanks unless an operator stands beside them. Brackets and quotes hold it
// together.
std::string_view next_argument(Scanner& scanner) {
  const std::string_view text = scanner.rest();
  size_t end = 0;
  for (int depth = 0; end < text.size(); ++end) {
    const char c = text[end];
    if (c == '"') {
      for (++end; end < text.size() - 1 && text[end] != '"'; ++end) end += text[end] == '\\' ? 1 : 0;
    } else if (c == '(' || c == '[' || c == ')' || c == ']') {
      depth += c == '(' || c == '[' ? 1 : -1;
    } else if (depth <= 0 && c == ',') {
      break;
    } else if (depth <= 0 && is_blank(c)) {
      const size_t next = std::min(text.find_first_not_of(" \t", end), text.size() - 1);
      if (!is_operator(text[end - 1]) && !is_operator(text[next])) break;
      end = std::max(end, next - 1);
    }
  }
  const std::string_view argument = trimmed(text.substr(0, end));
  scanner.advance(std::min(end, text.size()));
  scanner.accept(',');
  const bool quoted = argument.size() >= 2 && argument.starts_with('"') && argument.ends_with('"');
  return quoted ? argument.substr(1, argument.size() - 2) : argument;
}

size_t parameter_index(const Macro& macro, std::string_view name) {
  return std::find_if(macro.parameters.begin(), macro.parameters.end(),
                      [&](const Macro::Parameter& parameter) { return parameter.name == name; }) -
         macro.parameters.begin();
}

std::vector<std::string_view> read_arguments(const Macro& macro, Scanner& scanner) {
  const Scanner start = scanner;
  std::vector<std::string_view> arguments(macro.parameters.size());
  for (size_t index = 0; !scanner.at_end(); ++index) {
    Scanner keyword = scanner;
    if (const std::string_view name = keyword.name(); !name.empty() && keyword.peek(1) != '=' && keyword.accept('=')) {
      index = parameter_index(macro, name);
      if (index == arguments.size()) scanner.fail(fmt::format("{:.60} has no parameter '{:.60}'", macro.name, name));
      scanner = keyword;
    }
    if (index >= arguments.size()) scanner.fail(fmt::format("{:.60} takes {} arguments", macro.name, arguments.size()));
    if (macro.parameters[index].takes_rest) {
      arguments[index] = scanner.rest();
      break;
    }
    arguments[index] = next_argument(scanner);
  }
  for (size_t index = 0; index < arguments.size(); ++index) {
    const Macro::Parameter& parameter = macro.parameters[index];
    if (!arguments[index].empty()) continue;
    if (parameter.required) start.fail(fmt::format("{:.60} needs a value for '{:.60}'", macro.name, parameter.name));
    arguments[index] = parameter.fallback;
  }
  return arguments;
}

}  // namespace

bool Reader::conditional(Scanner& scanner, std::string_view name) {
  std::vector<OpenIf>& open = state_.conditions;
  const auto* test = std::find_if(kTests.begin(), kTests.end(), [&](auto known) { return same_word(name, known); });
  const bool otherwise = same_word(name, ".else");
  const bool ends = same_word(name, ".endif");
  if (test == kTests.end() && !otherwise && !ends && !same_word(name, ".elseif")) return false;
  if (!state_.skipping()) keep_comments();
  if (test != kTests.end()) {
    const StoredNote& note = statements_->note;
    if (open.size() >= limits::kConditionDepth) {
      give_up(name.data(), fmt::format("conditions are nested more than {} deep", limits::kConditionDepth));
    }
    open.push_back({false, state_.skipping(), false, note.spelling, note.source, note.line});
  } else if (open.empty() || (open.back().after_else && !ends)) {
    throw SyntaxError{name.data(), fmt::format("{} {}", name, open.empty() ? "has no .if" : "follows .else")};
  }
  if (otherwise || ends) expect_end(scanner);
  if (ends) {
    open.pop_back();
    return true;
  }
  OpenIf& condition = open.back();
  condition.active = false;
  condition.after_else = otherwise;
  // A test that fails to parse takes no branch.
  if (std::exchange(condition.settled, true)) return true;
  condition.settled = condition.active = otherwise || holds(scanner, test == kTests.end() ? ".if" : *test);
  expect_end(scanner);
  return true;
}

bool Reader::holds(Scanner& scanner, std::string_view test) {
  const bool negated = test.starts_with(".ifn");
  if (test.ends_with("def")) {
    const std::string_view name = parse_symbol_name(scanner);
    const SymbolId id = std::min(data_.symbols.predefine(name), data_.symbols.find(name));
    return negated != (id != kNoSymbol && data_.symbols[id].state != Symbol::State::Undefined);
  }
  if (test.ends_with('s')) {
    const std::string first = parse_string(scanner);
    scanner.expect(',');
    return negated != (first == parse_string(scanner));
  }
  if (test.ends_with('b') || test.ends_with('c')) {
    const std::string_view text = scanner.rest();
    const size_t comma = text.find(',');
    if (test.ends_with('c') && comma == std::string_view::npos) scanner.fail("expected two texts and a comma");
    scanner.advance(text.size());
    return negated !=
           (test.ends_with('b') ? text.empty() : trimmed(text.substr(0, comma)) == trimmed(text.substr(comma + 1)));
  }
  const int64_t value = parse_integer(scanner, data_.symbols);
  if (test == ".if" || negated) return value != 0;
  if (value == 0) return !test.ends_with('t');
  return test.starts_with(value > 0 ? ".ifg" : ".ifl");
}

bool Reader::expansion_directive(Scanner& scanner, std::string_view name) {
  static constexpr auto kHandlers = std::to_array<Handler>({
      {".macro", &Reader::define_macro},
      {".purgem", &Reader::purge_macro},
      {".rept", &Reader::repeat},
      {".rep", &Reader::repeat},
      {".irp", &Reader::repeat_over},
      {".irpc", &Reader::repeat_over, 1},
      {".exitm", &Reader::leave},
      {".end", &Reader::leave, 1},
      {".endm", &Reader::unmatched_end},
      {".endmacro", &Reader::unmatched_end},
      {".endr", &Reader::unmatched_end},
      {".include", &Reader::include},
  });
  const Handler* handler = find_handler(kHandlers, name);
  if (handler == nullptr) return false;
  keep_comments();
  (this->*handler->read)(scanner, handler->variant);
  return true;
}

// Reads on to the matching end. The present statement stays the present one.
Body Reader::collect(bool macro) {
  Body body = statements_->rest();
  Statements ahead(body);
  const auto among = [](std::string_view name, std::initializer_list<std::string_view> words) {
    return std::any_of(words.begin(), words.end(), [&](std::string_view word) { return same_word(name, word); });
  };
  try {
    for (int depth = 1; ahead.next();) {
      const std::string_view name = Scanner(ahead.code).name();
      if (macro ? same_word(name, ".macro") : among(name, {".rept", ".rep", ".irp", ".irpc"})) ++depth;
      if ((macro ? among(name, {".endm", ".endmacro"}) : same_word(name, ".endr")) && --depth == 0) {
        body.text = {body.text.data(), ahead.note.spelling};
        statements_->continue_after(ahead);
        return body;
      }
    }
  } catch (const SyntaxError&) {
    // The end, if there is one, lies in a comment that is never closed.
  }
  give_up(statements_->code.data(), fmt::format("this has no {}", macro ? ".endm" : ".endr"));
}

void Reader::define_macro(Scanner& scanner, int /*unused*/) {
  auto macro = std::make_shared<Macro>();
  macro->body = collect(true);
  const Scanner start = scanner;
  macro->name = data_.arena.copy(parse_symbol_name(scanner));
  scanner.accept(',');
  while (!scanner.at_end()) {
    if (parameter_index(*macro, scanner.peek_name()) < macro->parameters.size())
      scanner.fail("a parameter is repeated");
    if (macro->parameters.size() == limits::kMacroParameters) {
      scanner.fail(fmt::format("a macro takes at most {} parameters", limits::kMacroParameters));
    }
    Macro::Parameter parameter{data_.arena.copy(parse_symbol_name(scanner))};
    if (scanner.accept(':')) {
      parameter.required = scanner.peek_name() == "req";
      parameter.takes_rest = scanner.peek_name() == "vararg";
      if (!parameter.required && !parameter.takes_rest) scanner.fail("expected req or vararg");
      scanner.name();
    }
    if (scanner.accept('=')) parameter.fallback = data_.arena.copy(next_argument(scanner));
    scanner.accept(',');
    macro->parameters.push_back(parameter);
  }
  ++data_.symbols.epoch;
  if (!state_.macros.try_emplace(macro->name, macro).second) start.fail("this macro is already defined");
}

void Reader::purge_macro(Scanner& scanner, int /*unused*/) {
  const Scanner start = scanner;
  if (state_.macros.erase(parse_symbol_name(scanner)) == 0) start.fail("this macro is not defined");
  expect_end(scanner);
}

void Reader::call(Macro& macro, Scanner& scanner) {
  keep_comments();
  const std::vector<std::string_view> arguments = read_arguments(macro, scanner);
  const Body body = substitute(macro, arguments);
  ++state_.macro_calls;
  const std::string_view line(statements_->note.spelling, statements_->note.after().end());
  spend(line.size());
  program_.add_comment(line);
  expand(body);
}

void Reader::repeat(Scanner& scanner, int /*unused*/) {
  Macro block{".rept", {}, collect(false)};
  const int64_t count = integer_in(scanner, 0, INT64_MAX, "the count");
  expect_end(scanner);
  const size_t each = std::max(block.body.text.size(), kLeastExpansion);
  if (static_cast<size_t>(count) > limits::kExpandedBytes / each) spend(limits::kExpandedBytes + 1);
  const bool counts = block.body.text.contains("\\+");
  for (int64_t trip = 0; trip < count; ++trip) {
    if (!counts) spend(each);
    if (!expand(counts ? substitute(block, {}) : block.body)) break;
  }
}

void Reader::repeat_over(Scanner& scanner, int characters) {
  Macro block{characters != 0 ? ".irpc" : ".irp", {}, collect(false)};
  block.parameters.push_back({parse_symbol_name(scanner)});
  if (!scanner.at_end()) scanner.expect(',');
  std::string_view letters = characters != 0 ? next_argument(scanner) : "";
  if (characters != 0) expect_end(scanner);
  do {
    const std::string_view argument = characters != 0 ? letters.substr(0, 1) : next_argument(scanner);
    letters.remove_prefix(std::min<size_t>(1, letters.size()));
    if (!expand(substitute(block, {&argument, 1}))) break;
  } while (!scanner.at_end() || !letters.empty());
}

void Reader::leave(Scanner& scanner, int whole_input) {
  expect_end(scanner);
  if (whole_input == 0 && macro_depth_ == 0) throw ValueError{".exitm stands outside a macro"};
  leaving_ = whole_input != 0 ? Leaving::Input : Leaving::Expansion;
}

void Reader::unmatched_end(Scanner& /*unused*/, int /*unused*/) { throw ValueError{"nothing is open for this to end"}; }

// Beside the including file first, then in the working folder, then in the folders given.
std::pair<std::string, std::string> Reader::included_file(Scanner& scanner) {
  const Scanner start = scanner;
  if (!state_.reads_files) start.fail("reading files is turned off");
  const std::string name = parse_string(scanner);
  const std::string_view including = data_.sources[statements_->note.source].name;
  std::vector<std::string> paths{name == "-" ? "./-" : name};
  if (!name.starts_with('/')) {
    if (const size_t slash = including.rfind('/'); slash != std::string_view::npos) {
      paths.insert(paths.begin(), std::string(including.substr(0, slash + 1)) + name);
    }
    for (const std::string& folder : state_.include_folders) paths.push_back(fmt::format("{}/{}", folder, name));
  }
  spend(kLeastInclude);
  const auto found =
      std::find_if(paths.begin(), paths.end(), [](const std::string& path) { return access(path.c_str(), F_OK) == 0; });
  if (found == paths.end()) start.fail(fmt::format("cannot find '{:.200}'", name));
  std::string text = read_file(*found);
  spend(text.size());
  return {*found, std::move(text)};
}

void Reader::include(Scanner& scanner, int /*unused*/) {
  if (include_depth_ == limits::kIncludeDepth) {
    give_up(scanner.position(),
            fmt::format("includes are nested more than {} deep; does a file include itself?", limits::kIncludeDepth));
  }
  auto [path, text] = included_file(scanner);
  expect_end(scanner);
  ++include_depth_;
  read_file_text(std::move(text), path);
  --include_depth_;
}

Body Reader::substitute(Macro& macro, std::span<const std::string_view> arguments) {
  std::string text;
  std::string_view rest = macro.body.text;
  spend(std::max(rest.size(), kLeastExpansion));
  for (size_t slash = 0; (slash = rest.find('\\')) != std::string_view::npos;) {
    text += rest.substr(0, slash);
    rest.remove_prefix(slash + 1);
    const std::string_view name(rest.begin(), std::find_if_not(rest.begin(), rest.end(), continues_name));
    if (const size_t index = parameter_index(macro, name); index < arguments.size()) {
      spend(arguments[index].size());
      text += arguments[index];
      rest.remove_prefix(name.size());
    } else if (rest.starts_with('@') || rest.starts_with('+')) {
      text += std::to_string(rest[0] == '@' ? state_.macro_calls : macro.calls);
      rest.remove_prefix(1);
    } else if (rest.starts_with("()")) {
      rest.remove_prefix(2);
    } else {
      text += '\\';
    }
  }
  ++macro.calls;
  // The arena's next text must not run on from this one.
  std::string_view kept = data_.arena.join({text, rest, "\n"});
  kept.remove_suffix(1);
  const StoredNote& caller = statements_->note;
  data_.sources.push_back({data_.sources[macro.body.source].name, kept, macro.name, caller.source, caller.line});
  return {kept, static_cast<uint32_t>(data_.sources.size() - 1), macro.body.line};
}

// False if a repeat should stop: it was left, or would only give the same error again.
bool Reader::expand(const Body& body) {
  if (macro_depth_ == limits::kMacroDepth) {
    give_up(statements_->code.data(),
            fmt::format("macros and repeats are nested more than {} deep; does one call itself?", limits::kMacroDepth));
  }
  const size_t conditions = state_.conditions.size();
  const size_t errors = errors_.size();
  ++macro_depth_;
  read(body);
  --macro_depth_;
  if (leaving_ == Leaving::No) return errors_.size() == errors;
  state_.conditions.resize(std::min(conditions, state_.conditions.size()));
  if (leaving_ == Leaving::Expansion) leaving_ = Leaving::No;
  return false;
}

void Reader::spend(size_t bytes) {
  state_.expanded_bytes += bytes;
  if (state_.expanded_bytes <= limits::kExpandedBytes) return;
  give_up(statements_->code.data(),
          fmt::format("macros, repeats and includes expand to more than {} MiB", limits::kExpandedBytes >> 20));
}

}  // namespace wavesmith
