#include "rocisa/registers.hpp"

#include <fmt/core.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "rocisa/instruction.hpp"
#include "rocisa/package.hpp"

namespace wavesmith::rocisa {

Class container_class, register_class, holder_container_class;

namespace {

using namespace nb::literals;

Class name_class, holder_class;

// Read from a register, it edits that register's name.
struct Name : Value {
  static constexpr const Class& kClass = name_class;
  static constexpr auto kName = nb::detail::const_name("RegName");
  PyObject *own_text, *owner;

  PyObject*& text() { return owner != nullptr ? as<Register>(owner)->name : own_text; }
  std::string_view base() { return split_name(view(text())).base; }
  void set(std::string_view name) { assign(text(), to_str(name)); }
};

struct Holder : Value {
  PyObject* origin;  // a number or a name
};

struct HolderRegister : Register {
  static constexpr const Class& kClass = holder_container_class;
  static constexpr auto kName = nb::detail::const_name("HolderContainer");
  PyObject* origin;
};

bool is_text(PyObject* slot) { return slot != nullptr && PyUnicode_Check(slot); }

// One term after a `+`: products and differences of numbers. Python's `%s` of a float gives the fractions.
std::optional<int64_t> evaluate(std::string_view term) {
  term = trimmed(term);
  const size_t minus = term.rfind('-');
  const size_t cut = minus != 0 && minus != std::string_view::npos ? minus : term.rfind('*');
  if (cut == std::string_view::npos) return parse_integer(term.substr(0, term.find('.')));
  const auto left = evaluate(term.substr(0, cut));
  const auto right = parse_integer(trimmed(term.substr(cut + 1)));
  if (term[cut] == '-') {
    const auto product = evaluate(term.substr(cut + 1));
    return left && product ? std::optional(*left - *product) : std::nullopt;
  }
  const bool fits = left && right && std::abs(*left) <= INT32_MAX && std::abs(*right) <= INT32_MAX;
  return fits && !term.contains('.') ? std::optional(*left * *right) : std::nullopt;
}

nb::object rewritten_name(std::string_view text) {
  constexpr size_t kLongestTerm = 100;
  std::string_view rest = text;
  std::string name(take(rest, "+"));
  do {
    const std::string_view term = take(rest, "+");
    const std::optional<int64_t> offset = term.size() <= kLongestTerm ? evaluate(term) : std::nullopt;
    if (!offset) throw std::invalid_argument(fmt::format("'{}' in register name '{}' is not a number", term, text));
    name += fmt::format("+{}", *offset);
  } while (!rest.empty());
  return to_str(name);
}

// The name with each offset as a plain decimal, which it nearly always is already.
inline nb::object checked_name(PyObject* name) {
  const std::string_view text = view(name);
  size_t at = text.find('+');
  while (at < text.size() && text[at] == '+') {
    const size_t first = ++at;
    while (at < text.size() && static_cast<unsigned>(text[at] - '0') < 10) ++at;
    if (at == first || (text[first] == '0' && at > first + 1)) return rewritten_name(text);
  }
  return at < text.size() ? rewritten_name(text) : nb::borrow(name);
}

template <class Narrow>
Narrow narrow(int64_t value, const char* what) {
  if (value == static_cast<Narrow>(value)) return static_cast<Narrow>(value);
  throw std::invalid_argument(fmt::format("{} {} is out of range", what, value));
}

int16_t count_of(PyObject* value) {
  const double count = PyFloat_Check(value) ? std::ceil(PyFloat_AS_DOUBLE(value)) : static_cast<double>(number(value));
  return narrow<int16_t>(std::abs(count) < INT32_MAX ? static_cast<int64_t>(count) : INT32_MAX, "regNum");
}

void set_origin(Record* record, nb::handle origin) {
  auto* holder = static_cast<HolderRegister*>(record);
  const bool named = is_text(origin.ptr());
  assign(holder->origin, named ? checked_name(origin.ptr()) : nb::borrow(origin));
  assign(holder->name, named ? nb::borrow(holder->origin) : nb::object());
  holder->index = named ? 0 : narrow<int32_t>(number(origin.ptr()), "register");
}

void rebase(HolderRegister& holder, int base) {
  if (is_text(holder.origin)) {
    std::string_view offsets = view(holder.origin);
    const std::string_view name = take(offsets, "+");
    assign(holder.name, to_str(fmt::format("{}+{}{}{}", name, base, offsets.empty() ? "" : "+", offsets)));
  } else {
    holder.index = narrow<int32_t>(number(holder.origin) + base, "register");
  }
}

Signature maker_signature;

template <Register::File kFile>
PyObject* make_register(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count, PyObject* keywords) {
  return guarded([&] {
    std::array<PyObject*, 5> given{};
    const Field* fields = maker_signature.fields.data();
    maker_signature.bind(arguments, count, keywords,
                         [&](const Field& field, PyObject* value) { given[field.slot] = value; });
    const nb::object place = nb::steal(fields[0].accept(given[0]));
    const bool is_holder = !PyUnicode_CheckExact(place.ptr()) && !PyLong_CheckExact(place.ptr());
    nb::object made = is_holder ? blank(holder_container_class) : blank(register_class, sizeof(Register));
    Register& made_register = *as<Register>(made);
    made_register.file = kFile;
    const nb::object width = nb::steal(given[1] != nullptr ? fields[1].accept(given[1]) : nullptr);
    made_register.count = width ? count_of(width.ptr()) : int16_t{1};
    if (PyUnicode_CheckExact(place.ptr())) {
      made_register.index = -1;
      made_register.name = checked_name(place.ptr()).release().ptr();
    } else if (is_holder) {
      set_origin(&made_register, as<Holder>(place)->origin);
    } else {
      made_register.index = narrow<int32_t>(number(place.ptr()), "register");
    }
    for (const auto& [at, mark] : {std::pair{2, Register::kMacro}, {3, Register::kAbs}, {4, Register::kOff}}) {
      if (given[at] != nullptr) made_register.set(mark, flag(nb::steal(fields[at].accept(given[at])).ptr()));
    }
    return made;
  });
}

template <Register::File kFile>
void bind_maker(const char* name, std::string_view parameters, const char* doc) {
  static const std::string kDoc = fmt::format("{}({}) -> RegisterContainer\n\n{}", name, parameters, doc);
  static PyMethodDef method{name, _PyCFunction_CAST(make_register<kFile>), METH_FASTCALL | METH_KEYWORDS, kDoc.c_str()};
  const nb::handle function = PyCFunction_NewEx(&method, nullptr, nb::str("rocisa.container").ptr());
  submodule("container").attr(name) = function;
  remember(name, function);
}

void bind_makers() {
  static constexpr std::string_view kParameters =
      "idx/name/holder: int | str | Holder, regNum: float | None = None, isMacro: bool = False, isAbs: bool = False, "
      "isOff: bool = False";
  maker_signature = Signature("vgpr, sgpr, accvgpr or mgpr", kParameters);
  for (size_t i = 0; i < maker_signature.fields.size(); ++i) maker_signature.fields[i].slot = static_cast<int8_t>(i);
  bind_maker<Register::File::Vector>("vgpr", kParameters,
                                     "Vector registers, one by default, by number or by the symbol `vgprNAME`.");
  bind_maker<Register::File::Scalar>("sgpr", kParameters,
                                     "Scalar registers, one by default, by number or by the symbol `sgprNAME`.");
  bind_maker<Register::File::Accumulator>("accvgpr", kParameters, "Accumulator registers.");
  bind_maker<Register::File::M>("mgpr", kParameters, "mgpr(0) is M0.");
}

nb::object name_from(PyObject* text, Register* owner) {
  if (text == nullptr) return nb::none();
  nb::object made = blank(name_class);
  (owner != nullptr ? as<Name>(made)->owner : as<Name>(made)->own_text) = Py_NewRef(owner ? &owner->head : text);
  return made;
}

nb::list offsets_of(Name& name) {
  nb::list offsets;
  std::string_view rest = view(name.text()).substr(name.base().size());
  for (take(rest, "+"); !rest.empty();) offsets.append(parse_integer(take(rest, "+")).value_or(0));
  return offsets;
}

void set_offsets(Record* record, nb::handle offsets) {
  Name& name = *static_cast<Name*>(record);
  std::string text(name.base());
  for (const nb::handle offset : offsets) text += fmt::format("+{}", number(offset.ptr()));
  name.set(text);
}

// Equality and hashing go by a tuple of what matters.
template <nb::object (*kKey)(Record*)>
void compare_by(Class& type) {
  type.type.tp_hash = [](PyObject* self) -> Py_hash_t {
    const nb::object key = nb::steal(guarded([&] { return kKey(as<Record>(self)); }));
    return key ? PyObject_Hash(key.ptr()) : -1;
  };
  type.type.tp_richcompare = [](PyObject* self, PyObject* other, int operation) {
    const bool alike = class_of(other).type.tp_richcompare == class_of(self).type.tp_richcompare;
    if (!alike || (operation != Py_EQ && operation != Py_NE)) Py_RETURN_NOTIMPLEMENTED;
    return guarded(
        [&] { return nb::bool_(kKey(as<Record>(self)).equal(kKey(as<Record>(other))) == (operation == Py_EQ)); });
  };
}

nb::object name_key(Record* record) { return or_none(static_cast<Name*>(record)->text()); }

nb::object register_key(Record* record) {
  const auto& self = *static_cast<Register*>(record);
  return nb::make_tuple((int64_t{self.index} * 65536 + self.count) * 4 + static_cast<int>(self.file),
                        or_none(self.name));
}

void bind_name() {
  static constexpr Accessor kAccessors[] = {
      {"name", [](Record* self) -> nb::object { return to_str(static_cast<Name*>(self)->base()); },
       [](Record* self, nb::handle base) {
         Name& name = *static_cast<Name*>(self);
         name.set(fmt::format("{}{}", view(base.ptr()), view(name.text()).substr(name.base().size())));
       }},
      {"offsets", [](Record* self) -> nb::object { return offsets_of(*static_cast<Name*>(self)); }, set_offsets}};
  compare_by<name_key>(name_class);
  name_class
      .define({.name = "container.RegName",
               .parameters = "name: str, offsets: list[int] = []",
               .slots = "text owner",
               .doc = "A register's symbol and the offsets that follow it.",
               .print = [](Printer& printer, Record* self) { printer << view(static_cast<Name*>(self)->text()); },
               .accessors = kAccessors})
      .def("getOffsets", offsets_of)
      .def("setOffset",
           [](Name& self, int index, int offset) {
             nb::list offsets = offsets_of(self);
             if (static_cast<size_t>(index) >= offsets.size()) throw nb::index_error("Index out of range");
             offsets[index] = offset;
             set_offsets(&self, offsets);
           })
      .def("addOffset", [](Name& self, int offset) { self.set(fmt::format("{}+{}", view(self.text()), offset)); })
      .def("getTotalOffsets", [](Name& self) { return split_name(view(self.text())).offset; })
      .def("getTotalIdx", [](Name& self) {
        const SplitName name = split_name(view(self.text()));
        return thread_state().symbols.find(fmt::format("vgpr{}", name.base)).value_or(0) + name.offset;
      });
}

void set_file(Record* self, nb::handle letter) {
  auto& target = *static_cast<Register*>(self);
  const auto* found = std::ranges::find(kPrefixes, fmt::format("{}gpr", view(letter.ptr())));
  if (found == kPrefixes.end()) throw nb::value_error("regType must be 'v', 's', 'acc' or 'm'");
  target.file = static_cast<Register::File>(found - kPrefixes.begin());
}

Register& own(Record* self) { return *static_cast<Register*>(self); }
PyObject* origin_of(Record* self) { return self->slots()[class_of(self).slot_count - 1]; }

constexpr Accessor kRegisterAccessors[] = {
    {"regType", [](Record* self) -> nb::object { return to_str(own(self).letter()); }, set_file},
    {"regName", [](Record* self) { return name_from(own(self).name, &own(self)); },
     [](Record* self, nb::handle name) {
       assign(own(self).name, name.is_none() ? nb::object() : nb::borrow(as<Name>(name)->text()));
     }},
    {"regIdx", [](Record* self) { return nb::cast(own(self).index); },
     [](Record* self, nb::handle index) { own(self).index = narrow<int32_t>(number(index.ptr()), "register"); }},
    {"regNum", [](Record* self) { return nb::cast(own(self).count); },
     [](Record* self, nb::handle count) { own(self).count = count_of(count.ptr()); }},
    {"holderName",
     [](Record* self) -> nb::object {
       return to_str(is_text(origin_of(self)) ? split_name(view(origin_of(self))).base : "");
     },
     set_origin},
    {"holderIdx", [](Record* self) { return nb::cast(is_text(origin_of(self)) ? 0 : number(origin_of(self))); },
     set_origin},
    {"holderType", [](Record* self) { return nb::cast(int{is_text(origin_of(self))}); }},
};

std::string_view name_text(const Register& self) {
  if (self.name == nullptr) throw nb::value_error("the register has no name");
  return view(self.name);
}

void replace_name(Register& self, std::string_view from, nb::handle to) {
  const SplitName name = split_name(view(self.name));
  const size_t at = self.name != nullptr ? name.base.find(from) : std::string_view::npos;
  if (at == std::string_view::npos) return;
  if (PyLong_Check(to.ptr()) && name.base == from) {
    self.index = narrow<int32_t>(narrow<int32_t>(number(to.ptr()), "register") + name.offset, "register");
    assign(self.name, {});
  } else {
    assign(self.name, to_str(std::string(view(self.name)).replace(at, from.size(), view(nb::str(to).ptr()))));
  }
}

nb::object with_flags(Register& self, uint8_t added, uint8_t removed = 0) {
  nb::object copy = clone(&self);
  as<Register>(copy)->flags = (self.flags & ~removed) | added;
  return copy;
}

nb::tuple split(Register& self) {
  const int first = self.count / 2;
  nb::tuple halves = nb::make_tuple(self.part(0, first), self.part(std::max(first, 1), self.count - first));
  if (try_as<HolderRegister>(&self.head) == nullptr) return halves;
  nb::list holders;
  for (const nb::handle half : halves) {
    const Register& part = *as<Register>(half);
    holders.append(holder_container_class.handle()(
        self.letter(), part.name ? nb::borrow(part.name) : nb::cast(part.index), part.count));
  }
  return nb::tuple(holders);
}

void bind_register() {
  static PyNumberMethods operators{};
  operators.nb_and = [](PyObject* left, PyObject* right) {
    if (as_register(left) == nullptr || as_register(right) == nullptr) Py_RETURN_NOTIMPLEMENTED;
    return guarded([&] { return nb::bool_(overlap(*as<Register>(left), *as<Register>(right))); });
  };
  compare_by<register_key>(register_class);
  register_class
      .define({.name = "container.RegisterContainer",
               .base = &container_class,
               .parameters = "regType: str, regName: RegName | None, regIdx: int, regNum: float",
               .slots = "text",
               .doc = "A range of registers. `a & b` tells whether two overlap.",
               .print = print_register,
               .accessors = kRegisterAccessors,
               .numbers = &operators},
              kIsRegister)
      .def("setHalfSelect",
           [](Register& self, nb::handle half) {
             self.set(Register::kLow, number(half.ptr()) == 0);
             self.set(Register::kHigh, number(half.ptr()) == 1);
           })
      .def("lo", [](Register& self) { return with_flags(self, Register::kLow, Register::kHigh); })
      .def("hi", [](Register& self) { return with_flags(self, Register::kHigh, Register::kLow); })
      .def("getMinus", [](Register& self) { return with_flags(self, Register::kMinus); })
      .def(
          "setMsb", [](Register&) {}, "Does nothing: the bank is found when the register is printed.")
      .def("replaceRegName", replace_name, "srcName"_a, "dst"_a)
      .def("getRegNameWithType",
           [](Register& self) { return fmt::format("{}{}", self.prefix(), split_name(name_text(self)).base); })
      .def("getCompleteRegNameWithType",
           [](Register& self) { return fmt::format("{}{}", self.prefix(), name_text(self)); })
      .def("getCompleteRegName", name_text)
      .def("splitRegContainer", split);
  for (const auto& [name, mark] :
       {std::pair{"setMinus", Register::kMinus}, {"setAbs", Register::kAbs}, {"setInlineAsm", Register::kInlineAsm}}) {
    register_class.def(name, [mark = mark](Register& self, bool on) { self.set(mark, on); });
  }
}

nb::object replace_holders(Item& tree, int base) {
  each_leaf(&tree, [&](Item* leaf) {
    if (Statement* statement = as_statement(leaf)) {
      statement->each_operand([&](PyObject* operand) {
        if (auto* holder = try_as<HolderRegister>(operand)) rebase(*holder, base);
      });
    }
  });
  return borrow(&tree);
}

void bind_holders() {
  static constexpr Accessor kAccessors[] = {
      {"idx", [](Record* self) { return is_text(origin_of(self)) ? nb::cast(-1) : or_none(origin_of(self)); },
       [](Record* self, nb::handle origin) {
         assign(self->slots()[0], is_text(origin.ptr()) ? checked_name(origin.ptr()) : nb::borrow(origin));
       }},
      {"name", [](Record* self) { return name_from(is_text(origin_of(self)) ? origin_of(self) : nullptr, nullptr); }}};
  holder_class.define({.name = "container.Holder",
                       .parameters = "idx/name: int | str; name: RegName | None",
                       .slots = "origin",
                       .doc = "Stands for a register whose base replaceHolder gives later.",
                       .accessors = kAccessors});
  holder_container_class
      .define({.name = "container.HolderContainer",
               .base = &register_class,
               .parameters =
                   "regType: str, holderName/holderIdx: str | int, regNum: float; holderIdx: int, holderType: int",
               .slots = "text origin",
               .doc = "A register that is not yet placed.",
               .accessors = kRegisterAccessors})
      .def("setRegNum", rebase)
      .def("getCopiedRC", [](HolderRegister& self) { return self.part(0, self.count); });
  submodule("container").def("replaceHolder", replace_holders, "inst"_a, "dst"_a, "Places every holder in an item.");
}

}  // namespace

nb::object Register::part(int offset, int part_count) {
  nb::object made = blank(register_class);
  Register& copy = *as<Register>(made);
  copy.index = name != nullptr ? index : index + offset;
  copy.count = static_cast<int16_t>(part_count);
  copy.file = file;
  copy.flags = flags;
  copy.name = name != nullptr && offset != 0 ? to_str(fmt::format("{}+{}", view(name), offset)).release().ptr()
                                             : Py_XNewRef(name);
  return made;
}

bool overlap(const Register& a, const Register& b) {
  const auto start = [](const Register& r) {
    return r.name != nullptr ? split_name(view(r.name)) : SplitName{{}, r.index};
  };
  const SplitName first = start(a);
  const SplitName second = start(b);
  return a.file == b.file && first.base == second.base && first.offset < second.offset + b.count &&
         second.offset < first.offset + a.count;
}

void bind_registers() {
  container_class.define(
      {.name = "container.Container",
       .doc = "The base of operands and modifiers. A subclass defines __str__.",
       .print = [](Printer&, Record*) { throw std::runtime_error("a Container must define __str__"); }});
  bind_name();
  bind_register();
  bind_holders();
  bind_makers();
}

}  // namespace wavesmith::rocisa
