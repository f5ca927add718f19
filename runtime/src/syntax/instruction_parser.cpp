#include "syntax/instruction_parser.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "isa/words.hpp"
#include "syntax/immediates.hpp"

namespace wavesmith {
namespace {

constexpr int64_t kWidestTuple = 32;

// Takes a register file's letters off the front of a name.
std::optional<Operand::Kind> take_file(std::string_view& name) {
  const auto take = [&name](std::string_view prefix) {
    const bool found = name.starts_with(prefix);
    if (found) name.remove_prefix(prefix.size());
    return found;
  };
  if (take("v")) return Operand::Kind::Vgpr;
  if (take("s")) return Operand::Kind::Sgpr;
  if (take("acc") || take("a")) return Operand::Kind::Agpr;
  if (take("ttmp")) return Operand::Kind::Ttmp;
  return std::nullopt;
}

std::optional<uint8_t> half_flag(std::string_view ending) {
  if (ending.empty()) return 0;
  if (ending == ".l") return Operand::kLow;
  if (ending == ".h") return Operand::kHigh;
  return std::nullopt;
}

class InstructionParser {
 public:
  InstructionParser(Scanner& scanner, const Target& target, Symbols& symbols)
      : scanner_(scanner), chip_(*target.chip), symbols_(symbols) {}

  void parse(Instruction& instruction, std::span<const char*> starts) {
    std::tie(instruction.mnemonic, instruction.suffix) = mnemonic();
    const auto forms = forms_of(chip_.opcodes[chip_.find(instruction.mnemonic)]);
    const auto specs = forms.empty() ? std::span<const OperandSpec>() : forms[0].signature().operands();
    // A label may have any name, a register's or a modifier's too.
    const size_t label = !specs.empty() && specs.back().type == Type::Label ? specs.size() - 1 : Operands::kCapacity;
    bool after_comma = true;
    while (!scanner_.at_end()) {
      const size_t index = instruction.operands.size();
      if (index == Operands::kCapacity) scanner_.fail("too many operands");
      if (!starts.empty()) starts[index] = scanner_.position();
      Operand& operand = *instruction.operands.extend(1);
      if (index == label) {
        operand = parse_expression(scanner_, symbols_);
      } else if (in_modifiers_ || !numbered_register(peek_word(), operand)) {
        operand = item(after_comma);
      }
      after_comma = scanner_.accept(',') || operand.kind == Operand::Kind::Dual;
    }
  }

 private:
  std::pair<Mnemonic, Suffix> mnemonic() {
    const std::string_view name = scanner_.peek_name();
    if (name.empty()) scanner_.fail("expected an instruction");
    auto found = split_mnemonic(name);
    if (found.first == Mnemonic::None) {
      const std::string lowered = lower_case(name);
      found = split_mnemonic(lowered);
      if (found.first == Mnemonic::None) scanner_.fail(explain_missing(&chip_, lowered));
      in_upper_case_ = true;
    }
    scanner_.advance(name.size());
    return found;
  }

  // The name that starts here. After an upper-case mnemonic, registers and modifiers may be in upper case too.
  std::string_view peek_word() {
    if (scanner_.position() == word_start_) return word_;
    word_start_ = scanner_.position();
    word_ = scanner_.peek_name();
    if (in_upper_case_ && !is_variable(symbols_, word_)) word_ = lowered_ = lower_case(word_);
    return word_;
  }

  [[nodiscard]] char after(std::string_view word) const {
    Scanner ahead = scanner_;
    ahead.advance(word.size());
    return ahead.peek();
  }

  // Anything but a plain register.
  Operand item(bool after_comma) {
    if (scanner_.peek() == ':' && scanner_.peek(1) == ':') {
      scanner_.advance(2);
      in_modifiers_ = false;
      return {static_cast<int64_t>(mnemonic().first), Operand::Kind::Dual};
    }
    if (is_digit(scanner_.peek()) && !in_modifiers_) return parse_expression(scanner_, symbols_);
    const std::string_view word = peek_word();
    if (!word.empty()) {
      if (const auto found = try_modifier(word, after_comma)) {
        in_modifiers_ = true;
        return *found;
      }
    }
    if (in_modifiers_ ||
        (!word.empty() && after(word) == ':' && !scanner_.rest().substr(word.size()).starts_with(" ::"))) {
      scanner_.fail(word.empty() ? "expected a modifier" : fmt::format("'{}' is not a modifier", word));
    }
    return source();
  }

  bool numbered_register(std::string_view word, Operand& operand) {
    std::string_view rest = word;
    const auto kind = take_file(rest);
    if (!kind) return false;
    if (rest.empty()) {
      if (after(word) != '[') return false;
      scanner_.advance(word.size());
      scanner_.advance(1);
      operand = {0, *kind, 0, 1};
      register_range(operand);
      return true;
    }
    uint32_t number = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
    const auto half = half_flag(rest.substr(end - rest.data()));
    if (error == std::errc::invalid_argument || !half) return false;
    if (error != std::errc()) scanner_.fail("this register number is out of range");
    scanner_.advance(word.size());
    operand = {number, *kind, *half, 1};
    return true;
  }

  void register_range(Operand& operand) {
    const int64_t first = parse_in_range(scanner_, symbols_, "a register number", 0, INT32_MAX);
    operand.value = first;
    if (scanner_.accept(':')) {
      operand.count =
          parse_in_range(scanner_, symbols_, "this range's end", first, first + kWidestTuple - 1) - first + 1;
    }
    scanner_.expect(']');
    if (scanner_.peek() != '.') return;
    const auto half = half_flag(peek_word());
    if (!half) scanner_.fail("expected .l or .h");
    scanner_.advance(2);
    operand.flags = *half;
  }

  std::optional<Operand> single_register() {
    const std::string_view word = peek_word();
    if (word.empty()) return std::nullopt;
    if (Operand found; numbered_register(word, found)) return found;
    const auto name = find_keyword(word).special;
    if (!name) return std::nullopt;
    scanner_.advance(word.size());
    return special(*name);
  }

  // [s0, s1], or [vcc_lo, vcc_hi].
  Operand register_list() {
    const Scanner start = scanner_;
    const auto element = [&] {
      const auto found = single_register();
      if (!found || found->count > 1 || found->flags != 0) start.fail("a list holds single registers");
      return *found;
    };
    scanner_.expect('[');
    Operand list = element();
    while (scanner_.accept(',')) {
      const Operand next = element();
      if (list.kind == Operand::Kind::Special && next.kind == list.kind) {
        const std::string_view low = name_of(static_cast<Special>(list.value));
        const std::string pair(low.substr(0, low.ends_with("_lo") ? low.size() - 3 : 0));
        const auto whole = find_keyword(pair).special;
        if (!whole || name_of(static_cast<Special>(next.value)) != pair + "_hi")
          start.fail("these registers are not a pair");
        list = special(*whole);
      } else if (next.kind != list.kind || next.value != list.value + list.count || list.count == kWidestTuple) {
        start.fail("a list holds up to 32 consecutive registers of one kind");
      } else {
        ++list.count;
      }
    }
    scanner_.expect(']');
    return list;
  }

  bool accept_call(Function function) {
    const std::string_view word = peek_word();
    if (word.empty() || after(word) != '(' || find_keyword(word).function != function) return false;
    scanner_.advance(word.size());
    scanner_.advance(1);
    return true;
  }

  // A minus sign belongs to a number, unless a register or an absolute value follows.
  bool accept_minus() {
    if (scanner_.peek() != '-') return false;
    const Scanner start = scanner_;
    scanner_.advance(1);
    if (scanner_.peek() == '-') start.fail("a double minus is ambiguous; write neg(-1)");
    const Scanner after_sign = scanner_;
    const bool negates =
        scanner_.peek() == '|' || scanner_.peek() == '[' || accept_call(Function::Abs) || single_register();
    scanner_ = negates ? after_sign : start;
    return negates;
  }

  Operand closed(Operand operand, Operand::Flag flag, char closer) {
    scanner_.expect(closer);
    return operand.with(flag);
  }

  Operand source() {
    if (accept_minus()) return magnitude().with(Operand::kNeg);
    if (accept_call(Function::Neg)) return closed(magnitude(), Operand::kNeg, ')');
    if (accept_call(Function::Sext)) return closed(value(false), Operand::kSext, ')');
    return magnitude();
  }

  Operand magnitude() {
    if (scanner_.accept('|')) return closed(value(true), Operand::kAbs, '|');
    if (accept_call(Function::Abs)) return closed(value(false), Operand::kAbs, ')');
    return value(false);
  }

  Operand value(bool between_bars) {
    if (scanner_.peek() == '[') return register_list();
    if (scanner_.accept('{')) return integer(parse_hwreg_fields(scanner_, chip_, symbols_));
    if (const auto found = single_register()) return *found;
    const std::string_view word = peek_word();
    const Function function = word.empty() ? Function::None : find_keyword(word).function;
    if (function == Function::Off) {
      scanner_.advance(word.size());
      return off();
    }
    if (function < Function::Lit || !accept_call(function)) return parse_expression(scanner_, symbols_, between_bars);
    if (function > Function::Lit64) return integer(parse_immediate_macro(function, scanner_, chip_, symbols_));
    if (const Scanner start = scanner_; single_register()) start.fail("expected a number");
    return closed(parse_expression(scanner_, symbols_), function == Function::Lit ? Operand::kLit : Operand::kLit64,
                  ')');
  }

  std::optional<Operand> try_modifier(std::string_view word, bool after_comma) {
    const Keyword* keyword = &find_keyword(word);
    const bool is_negated = !keyword->modifier && word.starts_with("no");
    if (is_negated) keyword = &find_keyword(word.substr(2));
    if (!keyword->modifier) return std::nullopt;
    const Modifier name = *keyword->modifier;
    const ModifierSyntax& syntax = syntax_of(name);
    if (syntax.syntax == Syntax::Flag) {
      const bool is_operand =
          !in_modifiers_ && after_comma && ((keyword->special && !is_negated) || is_variable(symbols_, word));
      if (is_operand) return std::nullopt;
      scanner_.advance(word.size());
      return modifier(name, is_negated ? 0 : 1);
    }
    if (is_negated || after(word) != (syntax.syntax == Syntax::Call ? '(' : ':')) return std::nullopt;
    scanner_.advance(word.size());
    scanner_.advance(1);
    if (syntax.syntax == Syntax::List) return modifier_list(name, syntax);
    const Operand found = modifier(name, modifier_value(syntax));
    if (syntax.syntax == Syntax::Call) end_call(syntax);
    return found;
  }

  void end_call(const ModifierSyntax& syntax) {
    scanner_.expect(')');
    if (scanner_.at_end()) return;
    if (syntax.separator != " ") {
      scanner_.expect('|');
    } else if (!scanner_.accept('&')) {
      scanner_.accept(',');
    }
    if (!starts_name(scanner_.peek())) scanner_.fail("expected another count");
  }

  int64_t modifier_value(const ModifierSyntax& syntax) {
    const std::string_view word = scanner_.peek_name();
    if (word.empty()) {
      // Such numbers are only tags, which tell a load's hints from a store's.
      const bool is_tagged = !syntax.values.empty() && syntax.values.back().value >= std::ssize(syntax.values);
      if (is_tagged || (!syntax.values.empty() && syntax.syntax == Syntax::Call)) {
        scanner_.fail(fmt::format("{} takes a name, such as {}", syntax.name, syntax.values.back().name));
      }
    } else if (const auto named = std::ranges::find(syntax.values, word, &NamedValue::name);
               named != syntax.values.end()) {
      scanner_.advance(word.size());
      return named->value;
    } else if (accept_call(Function::Swizzle)) {
      return parse_immediate_macro(Function::Swizzle, scanner_, chip_, symbols_);
    } else if (!syntax.values.empty() && !is_variable(symbols_, word)) {
      scanner_.fail(fmt::format("'{}' is not a value of {}", word, syntax.name));
    }
    return parse_integer(scanner_, symbols_);
  }

  Operand modifier_list(Modifier name, const ModifierSyntax& syntax) {
    constexpr uint8_t kLongest = 8;
    Operand list = modifier(name, 0);
    scanner_.expect('[');
    do {
      if (list.count == kLongest) scanner_.fail("this list is too long");
      const int64_t element = parse_in_range(scanner_, symbols_, "an element", 0, (1 << syntax.element_bits) - 1);
      list.value |= element << (list.count++ * syntax.element_bits);
    } while (scanner_.accept(','));
    scanner_.expect(']');
    return list;
  }

  Scanner& scanner_;
  const Chip& chip_;
  Symbols& symbols_;
  bool in_modifiers_ = false;
  bool in_upper_case_ = false;
  const char* word_start_ = nullptr;
  std::string_view word_;
  std::string lowered_;
};

}  // namespace

void parse_instruction(Scanner& scanner, const Target& target, Symbols& symbols, Instruction& instruction,
                       std::span<const char*> starts) {
  InstructionParser(scanner, target, symbols).parse(instruction, starts);
}

}  // namespace wavesmith
