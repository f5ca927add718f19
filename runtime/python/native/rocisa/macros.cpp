// Expands a macro's call into items.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "rocisa/passes.hpp"

namespace wavesmith::rocisa {
namespace {

bool is_word_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

// Each step says whether it could do its part exactly as an assembler would.
class Expansion {
 public:
  bool bind(Macro& macro, MacroCall& call) {
    const nb::tuple given = call.arguments != nullptr ? nb::borrow<nb::tuple>(call.arguments) : nb::tuple();
    for (const nb::handle parameter : macro_parameters(macro)) {
      const nb::str text(parameter);
      std::string_view fallback = view(text.ptr());
      std::string_view qualifier = take(fallback, "=");
      const std::string_view name = trimmed(take(qualifier, ":"));
      const bool is_given = arguments_.size() < given.size();
      if (qualifier == "vararg" || (!is_given && qualifier == "req")) return false;
      const nb::object value = is_given ? nb::object(given[arguments_.size()]) : to_str(trimmed(fallback));
      arguments_.push_back({std::string(name), std::string(trimmed(view(nb::str(value).ptr()))), value});
      if (arguments_.back().text.contains('=')) return false;
    }
    return given.size() <= arguments_.size();
  }

  bool add_children(Branch& branch, unsigned depth) {
    check_depth(depth);
    for (size_t i = 0; i < branch.size; ++i) {
      if (!add(branch.at(i), depth)) return false;
    }
    return depth != 0 || conditions_.empty();
  }

  Items items;

 private:
  struct Argument {
    std::string name;
    std::string text;
    nb::object value;
  };
  enum class Arm : uint8_t { Taken, Waiting, Done };

  [[nodiscard]] const Argument* find(std::string_view name) const {
    const auto found =
        std::find_if(arguments_.begin(), arguments_.end(), [&](const Argument& each) { return each.name == name; });
    return found != arguments_.end() ? &*found : nullptr;
  }

  // A backslash that names no parameter, such as that of `\@`, is left.
  [[nodiscard]] std::string substitute(std::string_view text) const {
    std::string result;
    for (size_t at = 0; (at = text.find('\\')) != std::string_view::npos;) {
      const size_t end = std::find_if_not(text.begin() + at + 1, text.end(), is_word_letter) - text.begin();
      const Argument* argument = find(text.substr(at + 1, end - at - 1));
      result.append(text.substr(0, argument != nullptr ? at : end)).append(argument != nullptr ? argument->text : "");
      text.remove_prefix(end);
    }
    return result.append(text);
  }

  // Comparisons by == and != joined by &&, of numbers or of equal words.
  [[nodiscard]] std::optional<bool> holds(const Conditional& condition) const {
    const std::string text = substitute(view(nb::str(or_none(condition.value)).ptr()));
    bool all = true;
    for (std::string_view terms = text; !terms.empty();) {
      std::string_view right = take(terms, "&&");
      const bool wants_equal = right.contains("==");
      const std::string_view left = trimmed(take(right, wants_equal ? "==" : "!="));
      right = right.empty() ? "0" : trimmed(right);
      const std::optional<int64_t> a = parse_integer(left);
      const std::optional<int64_t> b = parse_integer(right);
      if (left != right && !(a && b)) return {};
      all = all && (left == right || a == b) == wants_equal;
    }
    return all;
  }

  bool add_condition(const Class& type, const Conditional& condition) {
    if (type.is_a(if_class)) conditions_.push_back(is_live() ? Arm::Waiting : Arm::Done);
    if (conditions_.empty()) return false;
    if (type.is_a(end_if_class)) return conditions_.pop_back(), true;
    const std::optional<bool> taken = conditions_.back() == Arm::Waiting ? holds(condition) : false;
    if (conditions_.back() == Arm::Taken) conditions_.back() = Arm::Done;
    if (taken.value_or(false)) conditions_.back() = Arm::Taken;
    return taken.has_value();
  }

  [[nodiscard]] bool is_live() const { return conditions_.empty() || conditions_.back() == Arm::Taken; }

  bool add(Item* item, unsigned depth) {
    const Class& type = class_of(item);
    if (type.is_a(module_class)) return add_children(*static_cast<Branch*>(item), depth + 1);
    if (type.is_a(if_class) || type.is_a(else_if_class) || type.is_a(end_if_class)) {
      return add_condition(type, *static_cast<Conditional*>(item));
    }
    if (type.is_a(text_class)) return is_comment(view(static_cast<TextBlock*>(item)->text));
    if (as_statement(item) == nullptr) return false;
    if (!is_live()) return true;
    Statement& copy = *as<Statement>(items.emplace_back(clone(item)));
    if (copy.comment != nullptr) assign(copy.comment, to_str(substitute(view(copy.comment))));
    return std::all_of(copy.operands().begin(), copy.operands().end(),
                       [&](PyObject*& operand) { return fill(operand); });
  }

  bool fill(PyObject*& operand) const {
    if (operand == nullptr) return true;
    if (PyTuple_CheckExact(operand)) {
      PyObject** first = &PyTuple_GET_ITEM(operand, 0);
      return std::all_of(first, first + PyTuple_GET_SIZE(operand), [&](PyObject*& element) { return fill(element); });
    }
    if (Register* range = as_register(operand)) return !range->has(Register::kMacro) || fill(*range);
    if (!PyUnicode_Check(operand) || !view(operand).contains('\\')) return true;
    // A register stays an object, so that its bank and its writes are still known.
    const Argument* whole = view(operand).starts_with('\\') ? find(view(operand).substr(1)) : nullptr;
    const bool is_object = whole != nullptr && nature_of(whole->value.ptr()) != 0;
    assign(operand, is_object ? whole->value : to_str(substitute(view(operand))));
    return is_object || !view(operand).contains('\\');
  }

  bool fill(Register& range) const {
    const std::string text = substitute(fmt::format("\\{}{}", range.prefix(), view(range.name)));
    const SplitName name = split_name(text);
    const std::string_view digits = name.base.substr(name.base.starts_with(range.letter()) ? range.letter().size() : 0);
    range.set(Register::kMacro, false);
    if (const std::optional<int64_t> index = parse_integer(digits)) {
      range.index = static_cast<int32_t>(*index + name.offset);
      assign(range.name, {});
    } else {
      range.set(Register::kBare, !text.starts_with(range.prefix()));
      assign(range.name, to_str(std::string_view(text).substr(range.has(Register::kBare) ? 0 : range.prefix().size())));
    }
    return !text.starts_with('\\');
  }

  std::vector<Argument> arguments_;
  std::vector<Arm> conditions_;
};

}  // namespace

std::optional<Items> expand_macro(Macro& macro, MacroCall& call) {
  Expansion expansion;
  if (!expansion.bind(macro, call) || !expansion.add_children(macro, 0)) return {};
  return std::move(expansion.items);
}

}  // namespace wavesmith::rocisa
