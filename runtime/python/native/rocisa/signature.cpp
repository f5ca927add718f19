// Reads a line of parameters, and checks arguments against it.
#include <fmt/core.h>

#include <algorithm>

#include "rocisa/registers.hpp"

namespace wavesmith::rocisa {
namespace {

[[noreturn]] void refuse(const std::string& message) { throw nb::type_error(message.c_str()); }

void read_type(Field& field, std::string_view word) {
  static constexpr std::pair<std::string_view, uint16_t> kKinds[] = {
      {"str", Field::kStr},
      {"int", Field::kInt},
      {"float", Field::kFloat | Field::kInt},
      {"bool", Field::kBool},
      {"None", Field::kNone},
      {"dict", 0},
      {"object", 0},
      {"Operand", Field::kStr | Field::kInt | Field::kFloat}};
  if (word.starts_with("list[")) {
    field.kinds |= Field::kList;
    word = word.substr(5, word.size() - 6);
  }
  const auto* known = std::find_if(kKinds, std::end(kKinds), [&](const auto& kind) { return kind.first == word; });
  if (known != std::end(kKinds)) field.kinds |= known->second;
  if (word == "Operand" || word == "Container") {
    field.kinds |= Field::kRegister;
    field.type = &container_class.type;
  } else if (known == std::end(kKinds)) {
    field.type = as<PyTypeObject>(class_named(word));
  }
}

nb::object read_default(std::string_view text) {
  if (text == "None") return nb::none();
  if (text == "True" || text == "False") return nb::bool_(text == "True");
  if (text == "[]") return nb::tuple();
  if (text.starts_with('\'')) return to_str(text.substr(1, text.size() - 2));
  if (text.ends_with("()")) return class_named(text.substr(0, text.size() - 2))();
  if (text.contains('.')) return enum_member(text);
  return nb::int_(to_str(text));
}

}  // namespace

std::string_view take(std::string_view& text, std::string_view separator) {
  const size_t end = std::min(text.find(separator), text.size());
  const std::string_view front = text.substr(0, end);
  text.remove_prefix(std::min(end + separator.size(), text.size()));
  return front;
}

Signature::Signature(std::string_view owner, std::string_view text) : owner_(owner) {
  std::string_view parameters = take(text, "; ");
  while (!parameters.empty() || !text.empty()) {
    const bool is_parameter = !parameters.empty();
    std::string_view rest = take(is_parameter ? parameters : text, ", ");
    std::string_view names = take(rest, ": ");
    Field& field = fields.emplace_back();
    field.owner = owner;
    field.name = PyUnicode_InternFromString(std::string(names.substr(0, names.find('/'))).c_str());
    field.annotation = take(rest, " = ");
    for (std::string_view words = field.annotation; !words.empty();) read_type(field, take(words, " | "));
    if (!rest.empty()) field.fallback = read_default(rest).release().ptr();
    if (!is_parameter) continue;
    while (!names.empty()) keywords_.emplace_back(take(names, "/"), parameters_);
    if (rest.empty() || PyObject_IsTrue(field.fallback) != 0) wanted_ |= 1U << parameters_;
    ++parameters_;
  }
}

const Field* Signature::find(PyObject* interned_name) const {
  for (const Field& field : fields) {
    if (field.name == interned_name) return &field;
  }
  return nullptr;
}

void Signature::refuse_count(size_t given) const {
  refuse(fmt::format("{}() takes at most {} arguments, and {} were given", owner_, parameters_, given));
}

size_t Signature::locate(PyObject* name, uint32_t given) const {
  const std::string_view wanted = view(name);
  for (const auto& [keyword, index] : keywords_) {
    if (keyword != wanted) continue;
    if (((given >> index) & 1U) != 0) refuse(fmt::format("{}() got two values for '{}'", owner_, wanted));
    return index;
  }
  refuse(fmt::format("{}() has no parameter '{}'", owner_, wanted));
}

nb::object Signature::default_of(const Field& field) {
  if (field.fallback == nullptr) refuse(fmt::format("{}() is missing '{}'", field.owner, view(field.name)));
  return nature_of(field.fallback) != 0 ? clone(as<Record>(field.fallback)) : nb::borrow(field.fallback);
}

PyObject* Field::convert(PyObject* value) const {
  const auto takes = [&](Kind kind) { return (kinds & kind) != 0; };
  const auto checked = [](PyObject* made) { return made != nullptr ? made : throw nb::python_error(); };
  if (value == Py_None && takes(kNone)) return nullptr;
  if (takes(kList)) {
    if (PySequence_Check(value) != 0 && !PyUnicode_Check(value)) {
      Field element = *this;
      element.kinds &= ~(kList | kNone);
      nb::list elements;
      for (const nb::handle given : nb::handle(value)) elements.append(nb::steal(element.accept(given.ptr())));
      return nb::tuple(elements).release().ptr();
    }
  } else if (type != nullptr && PyObject_TypeCheck(value, type)) {
    // An instruction shares its registers with the caller, and has its own copy of a modifier.
    return (nature_of(value) & kIsModifier) != 0 ? clone(as<Record>(value)).release().ptr() : Py_NewRef(value);
  } else if (takes(kFloat) && PyFloat_Check(value)) {
    return checked(PyNumber_Float(value));
  } else if (takes(kStr) && PyUnicode_Check(value)) {
    return checked(PyUnicode_FromObject(value));
  } else if (takes(kInt) && PyIndex_Check(value) != 0) {
    return checked(PyNumber_Long(value));
  } else if (takes(kBool) && PyIndex_Check(value) != 0) {
    return PyBool_FromLong(PyObject_IsTrue(value));
  } else if (type != nullptr && (type->tp_flags & Py_TPFLAGS_HEAPTYPE) != 0 &&
             (PyLong_Check(value) || PyTuple_Check(value))) {
    return checked(PyObject_CallOneArg(&type->ob_base.ob_base, value));  // an enumeration's member, or an IsaVersion
  }
  refuse(fmt::format("{}: '{}' must be {}, not {}", owner, view(name), annotation, Py_TYPE(value)->tp_name));
}

}  // namespace wavesmith::rocisa
