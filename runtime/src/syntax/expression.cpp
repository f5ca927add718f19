#include "syntax/expression.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "program/symbols.hpp"
#include "wavesmith/limits.hpp"

namespace wavesmith {
namespace {

struct Spelling {
  std::string_view text;
  Operator op;
  int precedence;  // 0 for a function
};

// A longer spelling comes before any that starts it.
constexpr auto kOperators = std::to_array<Spelling>({
    {"+", Operator::Add, 4},
    {"-", Operator::Subtract, 4},
    {"*", Operator::Multiply, 6},
    {"/", Operator::Divide, 6},
    {"%", Operator::Remainder, 6},
    {"<<", Operator::ShiftLeft, 6},
    {">>", Operator::ShiftRight, 6},
    {"||", Operator::LogicalOr, 1},
    {"&&", Operator::LogicalAnd, 2},
    {"==", Operator::Equal, 3},
    {"!=", Operator::NotEqual, 3},
    {"<>", Operator::NotEqual, 3},
    {"<=", Operator::LessOrEqual, 3},
    {">=", Operator::GreaterOrEqual, 3},
    {"<", Operator::Less, 3},
    {">", Operator::Greater, 3},
    {"|", Operator::Or, 5},
    {"^", Operator::Xor, 5},
    {"&", Operator::And, 5},
    {"!", Operator::OrNot, 5},
    {", ", Operator::Pair, 0},
    {"max", Operator::Max, 0},
    {"or", Operator::Or, 0},
    {"alignto", Operator::AlignTo, 0},
    {"totalnumvgprs", Operator::TotalVgprs, 0},
    {"extrasgprs", Operator::ExtraSgprs, 0},
});

// Indexed by RelocationType.
constexpr auto kRelocations =
    std::to_array<std::string_view>({"", "@abs32@lo", "@abs32@hi", "@abs64", "", "@rel64", "", "@gotpcrel",
                                     "@gotpcrel32@lo", "@gotpcrel32@hi", "@rel32@lo", "@rel32@hi"});

constexpr auto kStartsOperator = [] {
  std::array<bool, 256> table{};
  for (const Spelling& spelling : kOperators) table[spelling.text[0]] |= spelling.precedence != 0;
  return table;
}();

char escaped_character(std::string_view& text) {
  const char first = text[0];
  const bool hex = first == 'x' || first == 'X';
  unsigned code = 0;
  const std::string_view digits = hex ? text.substr(1, 2) : text.substr(0, 3);
  if (const auto [end, error] = std::from_chars(digits.begin(), digits.end(), code, hex ? 16 : 8);
      error == std::errc() && code < 256) {
    text.remove_prefix(end - text.data());
    return static_cast<char>(code);
  }
  const size_t known = std::string_view("bfnrt\"'\\").find(first);
  if (known == std::string_view::npos) throw SyntaxError{text.data() - 1, "unknown escape sequence"};
  text.remove_prefix(1);
  return "\b\f\n\r\t\"'\\"[known];
}

std::string quoted_text(Scanner& scanner, char quote) {
  if (scanner.peek() != quote) scanner.fail("expected text in quotes");
  std::string result;
  std::string_view rest = scanner.rest().substr(1);
  while (!rest.starts_with(quote)) {
    if (rest.size() < 2) scanner.fail("the closing quote is missing");
    const char c = rest[0];
    rest.remove_prefix(1);
    result += c == '\\' ? escaped_character(rest) : c;
  }
  scanner.advance(rest.data() + 1 - scanner.position());
  return result;
}

// What an expression comes to. Unlike an Operand, it is passed from call to call in two registers.
struct Result {
  int64_t value;
  Operand::Kind kind;

  Result(int64_t value, Operand::Kind kind) : value(value), kind(kind) {}
  Result(const Operand& operand) : Result(operand.value, operand.kind) {}
  [[nodiscard]] Operand operand() const { return {value, kind}; }
};

Result known(int64_t value) { return {value, Operand::Kind::Integer}; }

class ExpressionParser {
 public:
  ExpressionParser(Scanner& scanner, Symbols& symbols) : scanner_(scanner), symbols_(symbols) {}

  Result expression(int lowest = 1) {
    Result left = primary();
    while (kStartsOperator[static_cast<unsigned char>(scanner_.peek())] && left.kind != Operand::Kind::Float) {
      const auto* next = std::find_if(kOperators.begin(), kOperators.end(),
                                      [&](const Spelling& each) { return scanner_.rest().starts_with(each.text); });
      if (next == kOperators.end() || next->precedence < lowest) break;
      scanner_.advance(next->text.size());
      left = combine(next->op, left, expression(next->precedence + 1));
    }
    return left;
  }

  Result primary() {
    const char first = scanner_.peek();
    if (is_digit(first) || (first == '.' && is_digit(scanner_.peek(1)))) return number();
    if (++depth_ > limits::kExpressionDepth) scanner_.fail(too_deep());
    const Result result = starts_name(first) || first == '"' ? named() : prefixed(first);
    --depth_;
    return result;
  }

 private:
  Result combine(Operator op, Result left, Result right) {
    if (left.kind != Operand::Kind::Integer || right.kind != Operand::Kind::Integer)
      return symbols_.combine(op, left.operand(), right.operand());
    return known(symbols_.apply(op, left.value, right.value));
  }

  Result prefixed(char first) {
    if (first == '\'') {
      const Scanner start = scanner_;
      const std::string text = quoted_text(scanner_, first);
      if (text.size() != 1) start.fail("expected one character between the quotes");
      return known(static_cast<unsigned char>(text[0]));
    }
    if (scanner_.accept('(')) {
      const Result inner = expression();
      scanner_.expect(')');
      return inner;
    }
    if (scanner_.accept('+')) return primary();
    if (scanner_.accept('~')) return combine(Operator::Xor, primary(), known(-1));
    if (scanner_.accept('!')) {
      return combine(Operator::And, combine(Operator::Equal, primary(), known(0)), known(1));
    }
    if (!scanner_.accept('-')) scanner_.fail("expected an expression");
    const Result inner = primary();
    return inner.kind == Operand::Kind::Float ? Result(real(-std::bit_cast<double>(inner.value)))
                                              : combine(Operator::Subtract, known(0), inner);
  }

  Result number() {
    // Most numbers are one digit, as in v[base+1].
    if (const char first = scanner_.peek(); is_digit(first) && !continues_name(scanner_.peek(1))) {
      scanner_.advance(1);
      return known(first - '0');
    }
    const std::string_view text = scanner_.rest();
    const char mark = text[0] == '0' ? static_cast<char>(scanner_.peek(1) | 32) : '\0';
    const bool hex = mark == 'x';
    const bool binary = mark == 'b' && is_digit(scanner_.peek(2));
    const char* digits = text.data() + (hex || binary ? 2 : 0);
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(digits, text.end(), value,
                                              hex              ? 16
                                              : binary         ? 2
                                              : text[0] == '0' ? 8
                                                               : 10);
    if (end != text.end() && continues_name(*end)) return unusual_number(digits, end, hex, value, error);
    return finish(end, error, known(static_cast<int64_t>(value)));
  }

  // A floating-point number, a numbered label, or an integer with C's suffixes.
  Result unusual_number(const char* digits, const char* end, bool hex, uint64_t value, std::errc error) {
    const char* last = scanner_.rest().end();
    const char next = static_cast<char>(*end | 32);
    if (next == 'u' || next == 'l') {
      while (end != last && ((*end | 32) == 'u' || (*end | 32) == 'l')) ++end;
      return finish(end, error, known(static_cast<int64_t>(value)));
    }
    if (!hex && (*end == 'b' || *end == 'f')) {
      const SymbolId label = symbols_.numbered_label({digits, end}, *end == 'f');
      return finish(end + 1, error,
                    symbols_.leaf({.value = label, .op = *end == 'f' ? Operator::NextLabel : Operator::PreviousLabel}));
    }
    double fraction = 0;
    const auto read =
        std::from_chars(digits, last, fraction, hex ? std::chars_format::hex : std::chars_format::general);
    if (std::all_of(digits, read.ptr, is_digit)) scanner_.fail("this is not a number: a leading 0 makes it octal");
    return finish(read.ptr, read.ec, real(fraction));
  }

  Result finish(const char* end, std::errc error, Result value) {
    if (error == std::errc::result_out_of_range) scanner_.fail("the number does not fit in 64 bits");
    if (error != std::errc() || (end != scanner_.rest().end() && continues_name(*end))) {
      scanner_.fail("this is not a number");
    }
    scanner_.advance(end - scanner_.position());
    return value;
  }

  Result named() {
    const std::string_view name = parse_symbol_name(scanner_);
    if (scanner_.peek() == '(') return call(name);
    if (scanner_.peek() == '@') {
      return symbols_.leaf({.value = symbols_.intern(name), .op = Operator::Symbol, .relocation = relocation()});
    }
    if (name == ".") return symbols_.leaf({.op = Operator::Here});
    const SymbolId id = symbols_.predefine_or_intern(name);
    if (symbols_[id].state == Symbol::State::Constant) return known(symbols_[id].value);
    if (const std::optional<int64_t> value = symbols_.constant(id)) return known(*value);
    if (symbols_.earlier != nullptr && is_variable(*symbols_.earlier, name)) {
      const Symbol& last = (*symbols_.earlier)[symbols_.earlier->find(name)];
      return known(last.state == Symbol::State::Constant ? last.value : 0);
    }
    return symbols_.leaf({.value = id, .op = Operator::Symbol});
  }

  RelocationType relocation() {
    size_t size = 0;
    while (scanner_.peek(size) == '@' || continues_name(scanner_.peek(size))) ++size;
    const auto* found = std::ranges::find(kRelocations, scanner_.rest().substr(0, size));
    if (found == kRelocations.end()) scanner_.fail("unknown kind of relocation");
    scanner_.advance(size);
    return static_cast<RelocationType>(found - kRelocations.begin());
  }

  Result call(std::string_view name) {
    const auto* function =
        std::find_if(kOperators.begin(), kOperators.end(), [&](const Spelling& each) { return each.text == name; });
    if (function == kOperators.end() || !starts_name(name[0])) {
      throw SyntaxError{name.data(), fmt::format("unknown function '{:.60}'", name)};
    }
    scanner_.expect('(');
    Result result = expression();
    const auto next_argument = [&](Operator op) {
      scanner_.expect(',');
      result = combine(op, result, expression());
    };
    if (function->op == Operator::ExtraSgprs) next_argument(Operator::Pair);
    if (function->op != Operator::Max && function->op != Operator::Or) {
      next_argument(function->op);
    } else {
      while (scanner_.peek() == ',') next_argument(function->op);
    }
    scanner_.expect(')');
    return result;
  }

  Scanner& scanner_;
  Symbols& symbols_;
  unsigned depth_ = 0;
};

const Symbol* first_unknown(const Symbols& symbols, ExpressionId id) {
  const Term& term = symbols.term(id);
  if (term.is_leaf()) return term.is_symbol() ? &symbols[term.value] : nullptr;
  const Symbol* found = first_unknown(symbols, term.left);
  return found != nullptr ? found : first_unknown(symbols, term.right);
}

Result evaluate(Scanner& scanner, Symbols& symbols, bool primary_only) {
  const char* start = scanner.position();
  ExpressionParser parser(scanner, symbols);
  try {
    return primary_only ? parser.primary() : parser.expression();
  } catch (ValueError& error) {
    throw SyntaxError{start, std::move(error.message)};
  }
}

}  // namespace

Operand parse_expression(Scanner& scanner, Symbols& symbols, bool primary_only) {
  return evaluate(scanner, symbols, primary_only).operand();
}

int64_t parse_integer(Scanner& scanner, Symbols& symbols) {
  const Scanner start = scanner;
  const Result value = evaluate(scanner, symbols, false);
  if (value.kind == Operand::Kind::Integer) return value.value;
  if (value.kind == Operand::Kind::Float) start.fail("expected an integer");
  const Symbol* unknown = first_unknown(symbols, value.value);
  if (unknown == nullptr || unknown->state == Symbol::State::Label) {
    start.fail("expected a number that is known here; a label's address is not known until layout");
  }
  const bool set = unknown->state == Symbol::State::Alias;
  start.fail(
      fmt::format("'{:.200}' is {} here", unknown->name, set ? "set to a value that is not known" : "not defined"));
}

bool is_variable(const Symbols& symbols, std::string_view name) {
  const SymbolId id = symbols.find(name);
  return id != kNoSymbol && symbols[id].state >= Symbol::State::Constant;
}

std::string_view parse_symbol_name(Scanner& scanner) {
  if (const std::string_view name = scanner.name(); !name.empty()) return name;
  const std::string_view rest = scanner.rest();
  const size_t end = rest.starts_with('"') ? rest.find('"', 1) : std::string_view::npos;
  if (end == std::string_view::npos || end == 1 || is_digit(rest[1])) scanner.fail("expected a name");
  scanner.advance(end + 1);
  return rest.substr(1, end - 1);
}

std::string parse_string(Scanner& scanner) { return quoted_text(scanner, '"'); }

void print_symbol_name(std::string& out, std::string_view name) {
  const bool plain = std::all_of(name.begin(), name.end(), continues_name);
  out += plain ? std::string(name) : fmt::format("\"{}\"", name);
}

std::string_view spelling_of(RelocationType relocation) {
  return static_cast<size_t>(relocation) < kRelocations.size() ? kRelocations[static_cast<size_t>(relocation)] : "";
}

void print_expression(std::string& out, const Symbols& symbols, uint32_t expression) {
  const Term& term = symbols.term(expression);
  if (term.is_symbol()) {
    print_symbol_name(out, symbols[term.value].name);
    if (term.op == Operator::PreviousLabel) out.back() = 'b';
    out += spelling_of(term.relocation);
  } else if (term.is_leaf()) {
    out += term.op == Operator::Here ? "." : std::to_string(term.value);
  } else {
    const Spelling& spelling =
        *std::find_if(kOperators.begin(), kOperators.end(), [&](const Spelling& known) { return known.op == term.op; });
    const bool function = starts_name(spelling.text[0]);
    const auto print_side = [&](ExpressionId side) {
      const bool bare = symbols.term(side).is_leaf() || symbols.term(side).op >= Operator::Max;
      out += bare ? "" : "(";
      print_expression(out, symbols, side);
      out += bare ? "" : ")";
    };
    if (function) (out += spelling.text) += '(';
    print_side(term.left);
    out += function ? ", " : spelling.text;
    print_side(term.right);
    if (function) out += ')';
  }
}

}  // namespace wavesmith
