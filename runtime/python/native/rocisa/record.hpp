// Table-driven CPython types. A record is an object header, one word of plain data, and slots that hold Python
// objects. One line of Python-like parameters gives a class its constructor, attributes, copying, pickling and stub.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "rocisa/pool.hpp"
#include "rocisa/writer.hpp"

namespace wavesmith::rocisa {

class Printer;
struct InstructionRow;

struct Record {
  PyObject head;

  // A null slot stands for None, or for a default that is false, zero or empty.
  PyObject** slots() { return reinterpret_cast<PyObject**>(this + 1) + 1; }
};

// A record that has no use for its word.
struct Value : Record {
  uint64_t unused;
};

// An attribute that is computed, or kept outside the slots.
struct Accessor {
  std::string_view name;
  nb::object (*get)(Record*);
  void (*set)(Record*, nb::handle) = nullptr;
};

struct Field {
  enum Kind : uint16_t {
    kRegister = 1,
    kStr = 2,
    kInt = 4,
    kFloat = 8,
    kBool = 16,
    kNone = 32,
    kList = 64,  // of the other kinds; kept as a tuple
  };
  static constexpr int8_t kNoSlot = -1;

  PyObject* name = nullptr;
  uint16_t kinds = 0;
  int8_t slot = kNoSlot;
  PyTypeObject* type = nullptr;
  PyObject* fallback = nullptr;
  const Accessor* accessor = nullptr;
  std::string_view owner;
  std::string_view annotation;

  // A new reference to what is kept for a value, or null for None. Throws TypeError.
  PyObject* accept(PyObject* value) const;

 private:
  PyObject* convert(PyObject* value) const;
};

// `first/alias: int | str, second: bool = False; attribute: str = ''`
class Signature {
 public:
  Signature() = default;
  Signature(std::string_view owner, std::string_view text);

  // Calls store(field, value) for each argument, and for each default that a null slot cannot stand for.
  template <class Store>
  [[gnu::always_inline]] void bind(PyObject* const* arguments, size_t positional, PyObject* keywords,
                                   Store store) const {
    if (positional > parameters_) refuse_count(positional);
    for (size_t i = 0; i < positional; ++i) store(fields[i], arguments[i]);
    uint32_t given = (1U << positional) - 1;
    const Py_ssize_t named = keywords != nullptr ? PyTuple_GET_SIZE(keywords) : 0;
    for (size_t i = 0, at = positional; i < static_cast<size_t>(named); ++i, ++at) {
      PyObject* name = PyTuple_GET_ITEM(keywords, i);
      while (at < parameters_ && fields[at].name != name) ++at;
      if (at >= parameters_ || ((given >> at) & 1U) != 0) at = locate(name, given);
      given |= 1U << at;
      store(fields[at], arguments[positional + i]);
    }
    for (uint32_t rest = wanted_ & ~given; rest != 0; rest &= rest - 1) {
      const Field& field = fields[__builtin_ctz(rest)];
      store(field, default_of(field).ptr());
    }
  }

  [[nodiscard]] const Field* find(PyObject* interned_name) const;
  [[nodiscard]] size_t parameters() const { return parameters_; }

  std::vector<Field> fields;

 private:
  [[noreturn]] void refuse_count(size_t given) const;
  size_t locate(PyObject* name, uint32_t given) const;
  static nb::object default_of(const Field& field);

  size_t parameters_ = 0;
  uint32_t wanted_ = 0;
  std::string_view owner_;
  std::vector<std::pair<std::string_view, size_t>> keywords_;
};

struct Class;

constexpr std::string_view kNoSlots = "-";

struct Spec {
  std::string_view name;  // with its submodule: "code.Module"
  const Class* base = nullptr;
  std::string_view parameters = {};
  std::string_view slots = {};  // in order; by default, the parameters'. An Item keeps the rest in its `extra`.
  std::string_view doc = {};
  void (*print)(Printer&, Record*) = nullptr;
  void (*finish)(Record*) = nullptr;  // after construction
  std::span<const Accessor> accessors = {};
  size_t size = 0;  // if more follows the slots
  PyNumberMethods* numbers = nullptr;
};

// What the walks over a tree need to know, inherited.
enum Nature : uint8_t {
  kIsItem = 1,
  kHasChildren = 2,
  kIsModule = 4,
  kIsInstruction = 8,
  kIsRegister = 16,
  kIsModifier = 32,
};

struct Class {
  PyTypeObject type{};
  uint8_t nature = 0;
  uint8_t slot_count = 0;
  uint8_t depth = 0;
  uint16_t size = 0;
  void (*print)(Printer&, Record*) = nullptr;
  void (*finish)(Record*) = nullptr;
  const InstructionRow* row = nullptr;
  std::array<const Class*, 8> ancestors{};
  Signature signature;
  std::string name;
  std::string doc;

  // Makes the Python type, and adds it to its submodule.
  Class& define(const Spec& spec, uint8_t own_nature = 0);

  template <class Function, class... Extra>
  Class& def(const char* method, Function&& function, const Extra&... extra) {
    return add(method, nb::cpp_function(std::forward<Function>(function), nb::name(method), nb::is_method(), extra...));
  }
  Class& add(const char* attribute, nb::handle value);

  [[nodiscard]] nb::handle handle() const { return reinterpret_cast<const PyObject*>(&type); }
  [[nodiscard]] bool is_a(const Class& base) const { return ancestors[base.depth] == &base; }
};

extern Class register_class;

// For an instance of a Python subclass, the class of ours that it derives from.
inline const Class& class_of(const PyObject* object) {
  const PyTypeObject* type = object->ob_type;
  while ((type->tp_flags & Py_TPFLAGS_HEAPTYPE) != 0) [[unlikely]] {
    type = type->tp_base;
  }
  return *reinterpret_cast<const Class*>(type);
}
inline const Class& class_of(const Record* record) { return class_of(&record->head); }

void destroy(PyObject* object);

// The nature of any Python object: 0 if it is no record.
inline uint8_t nature_of(const PyObject* object) {
  const Class& found = class_of(object);
  return found.type.tp_dealloc == destroy ? found.nature : 0;
}

template <class T>
T* as(nb::handle object) {
  return reinterpret_cast<T*>(object.ptr());
}

// Null unless it is an instance of T's class.
template <class T>
T* try_as(nb::handle object) {
  if (!object) return nullptr;
  const Class& found = class_of(object.ptr());
  return found.type.tp_dealloc == destroy && found.is_a(T::kClass) ? as<T>(object) : nullptr;
}

inline nb::object borrow(Record* record) { return record != nullptr ? nb::borrow(&record->head) : nb::none(); }
inline nb::object or_none(PyObject* slot) { return slot != nullptr ? nb::borrow(slot) : nb::none(); }
inline void assign(PyObject*& slot, nb::object value) { Py_XDECREF(std::exchange(slot, value.release().ptr())); }

inline PyObject* Field::accept(PyObject* value) const {
  const PyTypeObject* given = Py_TYPE(value);
  const unsigned kind = unsigned{given == &register_class.type} * kRegister |
                        unsigned{given == &PyUnicode_Type} * kStr | unsigned{given == &PyLong_Type} * kInt |
                        unsigned{given == &PyBool_Type} * kBool;
  return (kinds & kind) != 0 && (kinds & kList) == 0 ? Py_NewRef(value) : convert(value);
}

// With every slot null.
inline nb::object blank(const Class& type, size_t size) {
  auto* made = static_cast<PyObject*>(std::memset(allocate(size), 0, size));
  Py_SET_TYPE(made, as<PyTypeObject>(type.handle()));
  Py_SET_REFCNT(made, 1);
  return nb::steal(made);
}
inline nb::object blank(const Class& type) { return blank(type, type.size); }
nb::object clone(Record* record, unsigned depth = 0);

// The value of a field, as Python reads it.
nb::object get_field(Record* record, const Field& field);

std::string_view utf8(PyObject* text);
inline std::string_view view(PyObject* slot) {
  if (slot == nullptr) return {};
  if (!PyUnicode_IS_COMPACT_ASCII(slot)) return utf8(slot);
  auto* text = reinterpret_cast<PyASCIIObject*>(slot);
  return {reinterpret_cast<const char*>(text + 1), static_cast<size_t>(text->length)};
}
inline nb::str to_str(std::string_view text) { return nb::str(text.data(), text.size()); }
// For maps from text that are searched by a view.
struct TextHash : std::hash<std::string_view> {
  using is_transparent = void;
};
inline bool flag(const PyObject* slot) { return slot == Py_True; }
// Of an int or an enumeration's member.
int64_t number(PyObject* slot);
std::string member_name(PyObject* member);
std::vector<int64_t> numbers(PyObject* slot);

// Takes the text up to the next separator off the front.
std::string_view take(std::string_view& text, std::string_view separator);

nb::module_ submodule(std::string_view name);
void remember(std::string_view name, nb::handle object);

// Sets Python's error from the exception being handled.
void raise_in_python() noexcept;

// For CPython's slots, which nanobind does not guard.
template <class Function>
PyObject* guarded(Function function) noexcept {
  try {
    return function().release().ptr();
  } catch (...) {
    raise_in_python();
    return nullptr;
  }
}

}  // namespace wavesmith::rocisa

// Lets nanobind's functions take and return records.
template <class T>
struct nanobind::detail::type_caster<T, std::enable_if_t<std::is_base_of_v<wavesmith::rocisa::Record, T>, int>> {
  static constexpr auto Name = T::kName;  // NOLINT(readability-identifier-naming): nanobind's name
  template <class Wanted>
  using Cast = std::conditional_t<std::is_pointer_v<Wanted>, T*, T&>;
  template <class Wanted>
  static constexpr bool can_cast() {
    return true;
  }

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    return (value = wavesmith::rocisa::try_as<T>(source)) != nullptr;
  }
  static handle from_cpp(T* record, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return wavesmith::rocisa::borrow(record).release();
  }
  explicit operator T*() { return value; }
  explicit operator T&() { return *value; }

  T* value = nullptr;
};
