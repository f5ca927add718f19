// The entry point of wavesmith._native, and the assembler's part of it.
#include "module.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <cstdlib>

#include "rocisa/package.hpp"
#include "wavesmith/code_object.hpp"
#include "wavesmith/lower.hpp"

namespace wavesmith::python {
namespace {

using namespace nb::literals;

// Releasing the GIL costs more than one instruction does.
constexpr size_t kWorthReleasing = 1024;

template <class Work>
auto released_if_long(size_t size, Work work) {
  std::optional<nb::gil_scoped_release> release;
  if (size > kWorthReleasing) release.emplace();
  return work();
}

nb::bytes to_bytes(const std::vector<std::byte>& bytes) { return nb::bytes(bytes.data(), bytes.size()); }

// Anything that bytes() takes without a length: bytes, bytearray, memoryview.
nb::bytes as_bytes(nb::handle object) {
  PyObject* bytes = PyObject_Bytes(object.ptr());
  if (bytes == nullptr) throw nb::python_error();
  return nb::steal<nb::bytes>(bytes);
}

std::string_view view(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

std::string source_text(nb::handle text) {
  if (!nb::isinstance<nb::str>(text)) return std::string(view(as_bytes(text)));
  return std::string(nb::cast<std::string_view>(text));
}

std::string path_text(nb::handle path) {
  return nb::cast<std::string>(nb::module_::import_("os").attr("fsdecode")(path));
}

Program parse_text(nb::handle text, const std::optional<std::string>& chip, std::optional<unsigned> wave,
                   nb::handle file, std::optional<unsigned> code_object_version,
                   const std::vector<nb::object>& include_folders,
                   const std::optional<std::map<std::string, int64_t>>& defines) {
  ParseOptions options{chip.value_or(""), wave.value_or(0), path_text(file), code_object_version.value_or(0)};
  for (const nb::object& folder : include_folders) options.include_folders.push_back(path_text(folder));
  for (const auto& [name, value] : defines.value_or(std::map<std::string, int64_t>())) {
    options.defines.push_back(name + '=' + std::to_string(value));
  }
  std::string source = source_text(text);
  const nb::gil_scoped_release release;
  return parse(std::move(source), options);
}

nb::bytes encode_text(std::string_view text, std::string_view chip, std::optional<unsigned> wave) {
  return to_bytes(released_if_long(text.size(), [&] {
    Program program(make_target(chip, wave.value_or(0)));
    program.append(std::string(text));
    return program.machine_code();
  }));
}

nb::str decode_bytes(nb::handle code, std::string_view chip, std::optional<unsigned> wave) {
  const nb::bytes bytes = as_bytes(code);
  const std::span<const char> held = view(bytes);
  return to_str(released_if_long(
      held.size(), [&] { return disassemble(make_target(chip, wave.value_or(0)), std::as_bytes(held)); }));
}

nb::bytes link_parts(const nb::iterable& parts, bool relocatable) {
  std::vector<Object> objects;
  for (const nb::handle part : parts) {
    if (nb::isinstance<Program>(part)) {
      const auto& program = nb::cast<const Program&>(part);
      objects.push_back(released(program, [&] { return assemble(program); }));
    } else {
      objects.push_back(read_object(view(as_bytes(part)), "<part " + std::to_string(objects.size()) + '>'));
    }
  }
  return to_bytes(released_if_long(SIZE_MAX, [&] {
    Object linked = link(std::move(objects));
    return relocatable ? write_relocatable(linked) : write_loadable(std::move(linked));
  }));
}

nb::str disassemble_object(nb::handle code_object, std::optional<unsigned> wave) {
  const nb::bytes bytes = as_bytes(code_object);
  const std::string_view held = view(bytes);
  return to_str(
      released_if_long(held.size(), [&] { return disassemble(read_object(held, "<bytes>"), wave.value_or(0)); }));
}

nb::class_<Program> bind_program(nb::module_& module) {
  nb::class_<Program> type(module, "Program", "Instructions, labels and directives for one chip.");
  type.attr("__module__") = "wavesmith";
  type.def_prop_ro("chip", [](const Program& self) { return self.target().chip->name; })
      .def_prop_ro("wave", [](const Program& self) { return self.target().wave; })
      .def(
          "lower", [](Program& self) { released(self, [&] { lower(self); }); },
          "Turn chip-neutral instructions into the chip's own.")
      .def(
          "text", [](const Program& self) { return to_str(released(self, [&] { return self.text(); })); },
          "Assembly, with the author's spelling and comments.")
      .def(
          "machine_code",
          [](const Program& self) { return to_bytes(released(self, [&] { return self.machine_code(); })); },
          "The bytes of the .text section.")
      .def(
          "code_object",
          [](const Program& self, bool relocatable) {
            return to_bytes(
                released(self, [&] { return relocatable ? write_relocatable(assemble(self)) : self.code_object(); }));
          },
          nb::kw_only(), "relocatable"_a = false, "An ELF code object.");
  return type;
}

void bind_functions(nb::module_& module) {
  module.def("parse", parse_text, "text"_a, "chip"_a = nb::none(), "wave"_a = nb::none(), nb::kw_only(),
             "file"_a = "<text>", "code_object_version"_a = nb::none(), "include_folders"_a = nb::tuple(),
             "defines"_a = nb::none(),
             "Read assembly, as str or bytes. The chip comes from .amdgcn_target unless it is given.");
  module.def("encode", encode_text, "text"_a, "chip"_a, "wave"_a = nb::none(),
             "The machine code of one or more instructions.");
  module.def("decode", decode_bytes, "code"_a, "chip"_a, "wave"_a = nb::none(),
             "Machine code as text, an instruction a line.");
  module.def("link", link_parts, "parts"_a, nb::kw_only(), "relocatable"_a = false,
             "One code object from programs and relocatable objects.");
  module.def("disassemble", disassemble_object, "code_object"_a, "wave"_a = nb::none(),
             "Text that assembles to the same code.");
  module.def(
      "chips",
      [] {
        std::vector<std::string_view> names;
        for (const Chip& chip : chips()) names.push_back(chip.name);
        return names;
      },
      "The names of the chips in the databases.");
}

// glibc hands freed memory back to the system once there is twice as much as the largest block that it has seen freed.
// One kernel's arrays come to more than that, and faulting them in again would double the time of the next. So it is
// shown a large block, which is never touched.
void keep_freed_memory() {
  constexpr size_t kBlock = size_t{16} << 20U;
  void* volatile block = std::malloc(kBlock);
  std::free(block);
}

void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    set_python_error(error);
  }
}

}  // namespace

// It derives from RuntimeError, which rocisa's callers expect.
nb::handle error_type() {
  static PyObject* const type =
      PyErr_NewExceptionWithDoc("wavesmith.Error", "Every fault in the input.", PyExc_RuntimeError, nullptr);
  return type;
}

void set_python_error(const Error& error) { PyErr_SetObject(error_type().ptr(), to_str(error.what()).ptr()); }

nb::str to_str(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

// Programs share a fixed set of locks, by their address. Two that meet on one only wait for each other.
std::mutex& mutex_of(const Program& program) {
  static std::array<std::mutex, 1021> locks;
  return locks[reinterpret_cast<uintptr_t>(&program) % locks.size()];
}

}  // namespace wavesmith::python

NB_MODULE(_native, module) {
  using namespace wavesmith::python;
  nb::set_leak_warnings(false);
  keep_freed_memory();
  module.attr("__version__") = WAVESMITH_VERSION;
  module.attr("Error") = error_type();
  nb::register_exception_translator(translate);
  [[maybe_unused]] nb::class_<wavesmith::Program> program = bind_program(module);
  bind_functions(module);
  bind_compare(module);
  bind_check(module, program);
  module.def("fill_writer", fill_writer);
  bind_schedule(program);
  wavesmith::rocisa::bind(module);
}
