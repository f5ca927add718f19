#include "rocisa/record.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "rocisa/item.hpp"
#include "rocisa/printer.hpp"

namespace wavesmith::rocisa {
namespace {

bool is_subclassed(PyObject* object) { return (Py_TYPE(object)->tp_flags & Py_TPFLAGS_HEAPTYPE) != 0; }

nb::object blank_of(PyTypeObject* type) {
  if ((type->tp_flags & Py_TPFLAGS_HEAPTYPE) == 0) return blank(*reinterpret_cast<Class*>(type));
  PyObject* made = type->tp_alloc(type, 0);
  return made != nullptr ? nb::steal(made) : throw nb::python_error();
}

uint64_t& word_of(Record* record) { return static_cast<Value*>(record)->unused; }

void store_elsewhere(Record* record, const Field& field, PyObject* value) {
  const nb::object kept = nb::steal(field.accept(value));
  if (field.accessor == nullptr) {
    static_cast<Item*>(record)->set_rare(field.name, or_none(kept.ptr()));
  } else {
    field.accessor->set(record, kept ? kept : nb::none());
  }
}

[[gnu::always_inline]] inline void store(Record* record, const Field& field, PyObject* value) {
  if (field.slot == Field::kNoSlot) [[unlikely]] {
    store_elsewhere(record, field, value);
  } else {
    PyObject* kept = field.accept(value);
    Py_XDECREF(std::exchange(record->slots()[field.slot], kept));
  }
}

[[gnu::always_inline]] inline void fill(const Class& type, Record* record, PyObject* const* arguments, size_t count,
                                        PyObject* keywords) {
  type.signature.bind(arguments, count, keywords,
                      [record](const Field& field, PyObject* value) { store(record, field, value); });
  if (type.finish != nullptr) type.finish(record);
}

PyObject* construct(PyObject* callee, PyObject* const* arguments, size_t count, PyObject* keywords) {
  return guarded([&] {
    const Class& type = *reinterpret_cast<Class*>(callee);
    nb::object made = blank(type);
    fill(type, as<Record>(made), arguments, PyVectorcall_NARGS(count), keywords);
    return made;
  });
}

int status(PyObject* result) { return nb::steal(result) ? 0 : -1; }

// What a Python subclass reaches through super().__init__.
int initialise(PyObject* self, PyObject* positional, PyObject* named) {
  return status(guarded([&] {
    const nb::dict keywords = named != nullptr ? nb::borrow<nb::dict>(named) : nb::dict();
    const nb::tuple all(nb::handle(positional) + nb::tuple(keywords.values()));
    fill(class_of(self), as<Record>(self), &PyTuple_GET_ITEM(all.ptr(), 0), PyTuple_GET_SIZE(positional),
         nb::tuple(keywords).ptr());
    return nb::none();
  }));
}

// A subclass lays its slots out in its own way, and may lack a field that its base has.
Field field_for(PyObject* self, void* declared) {
  Field field = *static_cast<Field*>(declared);
  if (const Field* own = class_of(self).signature.find(field.name)) return *own;
  field.slot = Field::kNoSlot;
  return field;
}

PyObject* get_attribute(PyObject* self, void* declared) {
  return guarded([&] { return get_field(as<Record>(self), field_for(self, declared)); });
}

int set_attribute(PyObject* self, PyObject* value, void* declared) {
  return status(guarded([&] {
    const Field field = field_for(self, declared);
    const bool lacks_operand = (field.kinds & Field::kRegister) != 0 && field.slot == Field::kNoSlot &&
                               (class_of(self).nature & kIsInstruction) != 0;
    if (value == nullptr || (field.accessor != nullptr ? field.accessor->set == nullptr : lacks_operand)) {
      throw nb::attribute_error(
          fmt::format("{}: '{}' cannot be set", Py_TYPE(self)->tp_name, view(field.name)).c_str());
    }
    store(as<Record>(self), field, value);
    return nb::none();
  }));
}

nb::object clone_value(PyObject* value, unsigned depth) {
  if (value == nullptr) return {};
  if (class_of(value).type.tp_dealloc == destroy) {
    if (is_subclassed(value)) return nb::module_::import_("copy").attr("deepcopy")(nb::handle(value));
    return clone(as<Record>(value), depth + 1);
  }
  if (!PyTuple_CheckExact(value)) return nb::borrow(value);
  nb::list elements;
  for (const nb::handle element : nb::handle(value)) elements.append(clone_value(element.ptr(), depth));
  return nb::tuple(elements);
}

// An attribute that is one of the original's children becomes the same child of the copy.
void clone_rare(Item* original, Item* copy, unsigned depth) {
  const bool is_branch = (class_of(original).nature & kHasChildren) != 0;
  for (const auto [key, value] : nb::borrow<nb::dict>(original->extra)) {
    if (key.is(rare_names().parent)) continue;
    const int64_t index = is_branch ? static_cast<Branch*>(original)->index_of(value) : -1;
    copy->set_rare(key.ptr(),
                   index >= 0 ? borrow(static_cast<Branch*>(copy)->at(index)) : clone_value(value.ptr(), depth));
  }
}

PyObject* deep_copy(PyObject* self, PyObject* memo) {
  return guarded([&] {
    nb::object copy = clone(as<Record>(self));
    if (is_subclassed(self) && nb::hasattr(self, "__dict__")) {
      nb::handle{memo}[nb::steal(PyLong_FromVoidPtr(self))] = copy;
      const nb::object deepcopy = nb::module_::import_("copy").attr("deepcopy");
      copy.attr("__dict__").attr("update")(deepcopy(nb::handle(self).attr("__dict__"), nb::handle(memo)));
    }
    return copy;
  });
}

PyObject* get_state(PyObject* self, PyObject* /*unused*/) {
  return guarded([&] {
    const Class& type = class_of(self);
    auto* record = as<Record>(self);
    nb::list slots;
    for (PyObject* slot : std::span(record->slots(), type.slot_count)) slots.append(or_none(slot));
    nb::object rest = nb::int_((type.nature & kIsItem) != 0 ? 0 : word_of(record));
    if ((type.nature & kHasChildren) != 0) rest = as<Branch>(self)->list();
    const nb::object own = is_subclassed(self) ? nb::getattr(self, "__dict__", nb::none()) : nb::none();
    return nb::make_tuple(slots, rest, own);
  });
}

PyObject* set_state(PyObject* self, PyObject* state) {
  return guarded([&] {
    const Class& type = class_of(self);
    auto* record = as<Record>(self);
    const nb::handle parts(state);
    if (nb::len(nb::object(parts[0])) != type.slot_count) throw nb::value_error("the pickle is from another version");
    for (size_t i = 0; i < type.slot_count; ++i) {
      nb::object value = parts[0][i];
      if (PyDict_Check(value.ptr())) value = value.attr("copy")();
      assign(record->slots()[i], value.is_none() ? nb::object() : value);
    }
    if ((type.nature & kIsItem) == 0) word_of(record) = nb::cast<uint64_t>(parts[1]);
    if ((type.nature & kHasChildren) != 0) as<Branch>(self)->set_children(nb::object(parts[1]));
    if (!parts[2].is_none()) nb::handle(self).attr("__dict__").attr("update")(parts[2]);
    return nb::none();
  });
}

PyObject* reduce(PyObject* self, PyObject* /*unused*/) {
  return guarded([object = nb::handle(self)] {
    return nb::make_tuple(nb::module_::import_("copyreg").attr("__newobj__"), nb::make_tuple(object.type()),
                          object.attr("__getstate__")());
  });
}

PyMethodDef root_methods[] = {{"__deepcopy__", deep_copy, METH_O, nullptr},
                              {"__getstate__", get_state, METH_NOARGS, nullptr},
                              {"__setstate__", set_state, METH_O, nullptr},
                              {"__reduce__", reduce, METH_NOARGS, nullptr},
                              {}};

void lay_out(Class& type, const Spec& spec) {
  type.slot_count = (type.nature & kIsItem) != 0 ? 1 : 0;
  std::vector<Field>& fields = type.signature.fields;
  for (std::string_view names = spec.slots; !names.empty() && names != kNoSlots; ++type.slot_count) {
    const std::string_view name = take(names, " ");
    const auto field = std::find_if(fields.begin(), fields.end(), [&](auto& f) { return view(f.name) == name; });
    if (field != fields.end()) field->slot = static_cast<int8_t>(type.slot_count);
  }
  for (Field& field : fields) {
    for (const Accessor& accessor : spec.accessors) {
      if (accessor.name == view(field.name)) field.accessor = &accessor;
    }
    if (spec.slots.empty() && field.accessor == nullptr) field.slot = static_cast<int8_t>(type.slot_count++);
  }
  type.size = static_cast<uint16_t>(std::max(spec.size, sizeof(Value) + kWord * type.slot_count));
}

void add_attributes(Class& type, const Class* base) {
  for (Field& field : type.signature.fields) {
    if (base != nullptr && nb::hasattr(base->handle(), field.name)) continue;
    // Types are never freed, so neither is what they point to.
    auto* annotation = new std::string(field.annotation);
    auto* attribute =
        new PyGetSetDef{view(field.name).data(), get_attribute, set_attribute, annotation->c_str(), &field};
    type.add(attribute->name, nb::steal(PyDescr_NewGetSet(&type.type, attribute)));
  }
}

}  // namespace

void destroy(PyObject* object) {
  const Class& type = class_of(object);
  for (PyObject* slot : std::span(as<Record>(object)->slots(), type.slot_count)) Py_XDECREF(slot);
  if ((type.nature & kHasChildren) != 0) as<Branch>(object)->drop_children();
  if (Py_TYPE(object) == &type.type) {
    release(object, type.size);
  } else {
    Py_TYPE(object)->tp_free(object);
  }
}

nb::object clone(Record* record, unsigned depth) {
  const Class& type = class_of(record);
  // Below the deepest module come an instruction, its operand, and that operand's own parts.
  constexpr unsigned kBelowModules = 3;
  check_depth((type.nature & kHasChildren) != 0 ? depth : depth - std::min(depth, kBelowModules));
  nb::object made = blank_of(Py_TYPE(&record->head));
  auto* copy = as<Record>(made);
  const bool is_item = (type.nature & kIsItem) != 0;
  if (!is_item) word_of(copy) = word_of(record);
  for (size_t i = is_item ? 1 : 0; i < type.slot_count; ++i) {
    copy->slots()[i] = clone_value(record->slots()[i], depth).release().ptr();
  }
  if ((type.nature & kHasChildren) != 0) {
    static_cast<Branch*>(record)->each(
        [&](Item* child) { as<Branch>(made)->append(checked_item(clone_value(&child->head, depth))); });
  }
  if (is_item && static_cast<Item*>(record)->extra != nullptr) {
    clone_rare(static_cast<Item*>(record), static_cast<Item*>(copy), depth);
  }
  return made;
}

nb::object get_field(Record* record, const Field& field) {
  if (field.slot == Field::kNoSlot && field.accessor != nullptr) return field.accessor->get(record);
  PyObject* value =
      field.slot != Field::kNoSlot ? record->slots()[field.slot] : static_cast<Item*>(record)->rare(field.name);
  if (value == nullptr && (field.kinds & Field::kNone) == 0) value = field.fallback;
  return value != nullptr && PyTuple_CheckExact(value) ? nb::list(nb::handle(value)) : or_none(value);
}

Class& Class::define(const Spec& spec, uint8_t own_nature) {
  std::string_view short_name = spec.name;
  const std::string_view module = spec.name.contains('.') ? take(short_name, ".") : "";
  const Class* base = spec.base;
  if (base != nullptr) {
    ancestors = base->ancestors;
    depth = base->depth + 1;
  }
  ancestors.at(depth) = this;
  nature = own_nature | (base != nullptr ? base->nature : 0);
  print = spec.print != nullptr || base == nullptr ? spec.print : base->print;
  finish = spec.finish;
  name = fmt::format("rocisa.{}", spec.name);
  doc = fmt::format("{}({})\n\n{}", short_name, spec.parameters.substr(0, spec.parameters.find(';')), spec.doc);
  remember(short_name, handle());
  signature = Signature(std::string_view(name).substr(name.size() - short_name.size()), spec.parameters);
  lay_out(*this, spec);

  Py_SET_REFCNT(handle().ptr(), 1);
  type.tp_name = name.c_str();
  type.tp_doc = doc.c_str();
  // Only Python subclasses are allocated by this size. That it always grows keeps two of our classes from being mixed.
  type.tp_basicsize = std::max<Py_ssize_t>(size, base != nullptr ? base->type.tp_basicsize + Py_ssize_t{kWord} : 0);
  type.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE;
  type.tp_base = base != nullptr ? as<PyTypeObject>(base->handle()) : nullptr;
  type.tp_vectorcall = construct;
  type.tp_dealloc = destroy;
  type.tp_as_number = spec.numbers;
  if (base == nullptr) {
    type.tp_new = [](PyTypeObject* wanted, PyObject*, PyObject*) { return guarded([&] { return blank_of(wanted); }); };
    type.tp_init = initialise;
    type.tp_methods = root_methods;
    if (print != nullptr) type.tp_str = print_to_str;
  }
  if (PyType_Ready(&type) != 0) throw nb::python_error();
  add_attributes(*this, base);
  nb::setattr(submodule(module), to_str(short_name), handle());
  return *this;
}

Class& Class::add(const char* attribute, nb::handle value) {
  nb::borrow<nb::dict>(type.tp_dict)[attribute] = value;
  PyType_Modified(&type);
  return *this;
}

std::string_view utf8(PyObject* text) {
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(text, &size);
  return bytes != nullptr ? std::string_view(bytes, size) : throw nb::python_error();
}

int64_t number(PyObject* slot) {
  if (slot == nullptr) return 0;
  static PyObject* const kValue = PyUnicode_InternFromString("_value_");
  const int64_t value = PyLong_AsLongLong(PyLong_Check(slot) ? slot : nb::getattr(slot, kValue).ptr());
  return value != -1 || PyErr_Occurred() == nullptr ? value : throw nb::python_error();
}

std::string member_name(PyObject* member) {
  static PyObject* const kName = PyUnicode_InternFromString("_name_");
  return std::string(view(nb::getattr(or_none(member), kName).ptr()));
}

std::vector<int64_t> numbers(PyObject* slot) {
  std::vector<int64_t> values(slot != nullptr ? PyTuple_GET_SIZE(slot) : 0);
  for (size_t i = 0; i < values.size(); ++i) values[i] = number(PyTuple_GET_ITEM(slot, i));
  return values;
}

// Going through nanobind applies its translators, so that our slots raise what its functions do.
void raise_in_python() noexcept {
  static std::exception_ptr pending;
  static const nb::handle kRethrow =
      nb::cpp_function([] { std::rethrow_exception(std::exchange(pending, nullptr)); }).release();
  pending = std::current_exception();
  PyObject_CallNoArgs(kRethrow.ptr());
}

}  // namespace wavesmith::rocisa
