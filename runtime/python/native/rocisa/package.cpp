#include "rocisa/package.hpp"

#include <fmt/core.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "rocisa/instruction.hpp"
#include "wavesmith/lower.hpp"
#include "wavesmith/program.hpp"

namespace wavesmith::rocisa {
namespace {

using namespace nb::literals;

std::unordered_map<std::string, nb::handle, TextHash, std::equal_to<>> named_objects;
std::map<std::string, nb::handle, std::less<>> submodules;

void bind_enums() {
  const nb::object make = nb::module_::import_("enum").attr("Enum");
  // Kernel writers read `value` in their inner loops, and Enum's own runs two Python frames.
  const nb::object read_value =
      nb::builtins()["property"](nb::module_::import_("operator").attr("attrgetter")("_value_"));
  for (const EnumRow& row : enum_rows()) {
    nb::list members;
    int64_t value = 0;
    for (std::string_view words = row.members; !words.empty(); ++value) {
      std::string_view word = take(words, " ");
      const std::string_view name = take(word, "=");
      value = parse_integer(word).value_or(value);
      members.append(nb::make_tuple(to_str(name), value));
    }
    const nb::handle type = make(row.name, members, "module"_a = "rocisa.enum").release();
    type.attr("value") = read_value;
    remember(row.name, type);
    submodule("enum").attr(row.name) = type;
    submodule("enum").attr("__dict__").attr("update")(type.attr("__members__"));
  }
}

void fill(nb::module_& package) {
  const bool is_first = submodules.empty();
  submodules[""] = package.inc_ref();
  for (const char* name :
       {"asmpass", "base", "code", "container", "enum", "functions", "instruction", "label", "macro", "register"}) {
    const std::string path = fmt::format("rocisa.{}", name);
    if (is_first) submodules[name] = PyModule_New(path.c_str());
    package.attr(name) = submodules[name];
    nb::module_::import_("sys").attr("modules")[path.c_str()] = submodules[name];
  }
  if (!is_first) return;
  for (const auto part : {bind_enums, bind_state, bind_registers, bind_modifiers, bind_items, bind_modules,
                          bind_kernels, bind_instructions, bind_matrices, bind_counts, bind_passes}) {
    part();
  }
  bind_writer(package);
}

// The tree is printed again to learn which module each faulty line came from.
Error with_module_paths(const Error& error, Item& tree, Target target) {
  Printer printer(target, true);
  std::vector<Printer::Place> places(1);
  printer.places = &places;
  printer.print(&tree);
  std::vector<size_t> line_starts{0};
  for (size_t at = 0; (at = printer.text().find('\n', at)) != std::string_view::npos;) line_starts.push_back(++at);
  std::vector<Diagnostic> diagnostics = error.diagnostics();
  for (Diagnostic& diagnostic : diagnostics) {
    if (diagnostic.line == 0 || diagnostic.line > line_starts.size()) continue;
    const auto after = std::partition_point(places.begin(), places.end(), [&](const Printer::Place& place) {
      return place.offset <= line_starts[diagnostic.line - 1];
    });
    if (!std::prev(after)->path.empty()) diagnostic.file = std::prev(after)->path;
  }
  return Error(std::move(diagnostics));
}

Target choose_target(const std::optional<std::string>& chip, std::optional<unsigned> wave) {
  const Target selected = current_target();
  if (!chip && selected.chip == nullptr) throw Error("no chip: give `chip`, or call rocIsa.setKernel first");
  const bool is_selected = selected.chip != nullptr && (!chip || *chip == selected.chip->name);
  return make_target(chip ? *chip : selected.chip->name, wave.value_or(is_selected ? selected.wave : 0));
}

Program lower_tree(Item& tree, const std::optional<std::string>& chip, std::optional<unsigned> wave) {
  const Target target = choose_target(chip, wave);
  std::string text;
  try {
    Printer printer(target, true);
    printer.print(&tree);
    text = printer.text();
  } catch (const std::invalid_argument& fault) {
    throw Error(fault.what());
  }
  try {
    const nb::gil_scoped_release unlocked;
    ParseOptions options;
    options.chip = target.chip->name;
    options.wave = target.wave;
    options.file = "<tree>";
    Program program = parse(std::move(text), options);
    lower(program);
    return program;
  } catch (const Error& error) {
    throw with_module_paths(error, tree, target);
  }
}

}  // namespace

nb::module_ submodule(std::string_view name) { return nb::borrow<nb::module_>(submodules.find(name)->second); }

void remember(std::string_view name, nb::handle object) { named_objects.emplace(name, object); }

nb::handle class_named(std::string_view name) {
  const auto found = named_objects.find(name);
  if (found != named_objects.end()) return found->second;
  return named_objects.emplace(name, instruction_class(name).handle()).first->second;
}

nb::object enum_member(std::string_view name) {
  const nb::handle type = class_named(take(name, "."));
  return nb::getattr(type, to_str(name));
}

void bind(nb::module_& native) {
  native.def("fill_rocisa", fill);
  native.def("lower", lower_tree, "tree"_a, "chip"_a = nb::none(), "wave"_a = nb::none(),
             nb::sig("def lower(tree: object, chip: str | None = None, wave: int | None = None) -> Program"),
             "A rocisa Module, KernelBody or instruction as a Program, by default for this thread's rocIsa kernel.\n\n"
             "Raises Error with every fault, each with its path of modules and its comment.");
}

}  // namespace wavesmith::rocisa
