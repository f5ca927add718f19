#include "rocisa/state.hpp"

#include <fmt/core.h>
#include <nanobind/stl/string.h>

#include <map>

#include "rocisa/package.hpp"
#include "wavesmith/capabilities.hpp"

namespace wavesmith::rocisa {
namespace {

using namespace nb::literals;
using Version = std::array<int, 3>;

Class isa_class, info_class, kernel_info_class, options_class;

struct Isa : Value {
  static constexpr const Class& kClass = isa_class;
  static constexpr auto kName = nb::detail::const_name("rocIsa");
};

// The maps as Python sees them, for each chip that has been asked for.
std::map<const Chip*, std::array<nb::handle, 4>> python_maps;
// What `init` and `setData` have made known: IsaVersion to IsaInfo.
nb::handle known;

Version version_of(nb::handle sequence) {
  if (PySequence_Check(sequence.ptr()) == 0 || nb::len(sequence) != 3) {
    throw nb::value_error("an ISA is a sequence of three numbers, such as (9, 4, 2)");
  }
  const auto part = [&](int i) { return static_cast<int>(nb::int_(sequence[i])); };
  return {part(0), part(1), part(2)};
}

std::string gfx_name(nb::handle sequence) {
  const Version version = version_of(sequence);
  return fmt::format("gfx{}{}{:x}", version[0], version[1], version[2]);
}

const Chip& known_chip(nb::handle version) {
  if (const Chip* chip = chip_of(version)) return *chip;
  std::string names;
  for (const Chip& chip : chips()) names += fmt::format(" {}", chip.name);
  throw std::runtime_error(fmt::format("wavesmith has no database for {}; it knows{}", gfx_name(version), names));
}

nb::object isa_version(const Chip* chip) {
  const auto version = chip != nullptr ? chip->version : std::array<uint8_t, 3>{};
  return class_named("IsaVersion")(nb::make_tuple(version[0], version[1], version[2]));
}

nb::dict copy_of_map(const Chip* chip, size_t which) {
  if (chip == nullptr) return {};
  auto& maps = python_maps[chip];
  if (!maps[0]) {
    const Capabilities all = capabilities(*chip);
    size_t index = 0;
    for (const CapabilityMap* map : {&all.assembler, &all.architecture, &all.registers, &all.bugs}) {
      nb::dict made;
      for (const auto& [key, value] : *map)
        made[to_str(key)] = map == &all.bugs ? nb::cast(value != 0) : nb::cast(value);
      maps[index++] = made.release();
    }
  }
  return nb::steal<nb::dict>(PyDict_Copy(maps[which].ptr()));
}

template <size_t kWhich>
nb::object info_map(Record* info) {
  PyObject* version = info->slots()[0];
  return copy_of_map(version != nullptr ? chip_of(version) : nullptr, kWhich);
}

nb::object info_of(nb::handle version) { return info_class.handle()(isa_version(&known_chip(version))); }

void set_kernel(Isa& /*self*/, nb::handle version, unsigned wave) {
  ThreadState& state = thread_state();
  if (wave != 0 && wave != 32 && wave != 64) throw nb::value_error("the wave size must be 32 or 64");
  state.target = {version_of(version) == Version{} ? nullptr : &known_chip(version), static_cast<uint8_t>(wave)};
  state.symbols.values.clear();
  state.bank = 0;
}

void bind_records() {
  const nb::object version = nb::handle(reinterpret_cast<PyObject*>(&PyType_Type))(
      "IsaVersion", nb::make_tuple(nb::tuple().type()), nb::dict());
  version.attr("__module__") = "rocisa.base";
  version.attr("__doc__") = "Major, minor and stepping.";
  submodule("base").attr("IsaVersion") = version;
  remember("IsaVersion", version);

  static constexpr Accessor kMaps[] = {
      {"asmCaps", info_map<0>}, {"archCaps", info_map<1>}, {"regCaps", info_map<2>}, {"asmBugs", info_map<3>}};
  info_class.define({.name = "IsaInfo",
                     .parameters = "isa: IsaVersion | None = None; asmCaps: dict, archCaps: dict, regCaps: dict, "
                                   "asmBugs: dict",
                     .doc = "A chip's four capability maps.",
                     .accessors = kMaps});
  kernel_info_class.define({.name = "base.KernelInfo",
                            .parameters = "isa: IsaVersion | None = None, wavefrontSize: int = 0",
                            .doc = "The chip and wave size that a thread writes for."});
  options_class.define(
      {.name = "base.OutputOptions", .parameters = "outputNoComment: bool = False", .doc = "How this thread prints."});
}

void bind_thread_settings() {
  isa_class.def("getOutputOptions", [](Isa&) { return options_class.handle()(thread_state().without_comments); })
      .def("setOutputOptions",
           [](Isa&, nb::handle options) {
             thread_state().without_comments = nb::cast<bool>(options.attr("outputNoComment"));
           })
      .def("getVgprIdx",
           [](Isa&) {
             nb::dict symbols;
             for (const auto& [name, value] : thread_state().symbols.values) {
               if (value && name.starts_with("vgpr")) symbols[name.substr(4).c_str()] = *value;
             }
             return symbols;
           })
      .def("setVgprIdx",
           [](Isa&, const std::string& name, int index) { thread_state().symbols.values["vgpr" + name] = index; })
      .def("getVgprMsb", [](Isa&) { return thread_state().bank; })
      .def("setVgprMsb", [](Isa&, int value) { thread_state().bank = value; })
      .def("getForceScaledWMMA", [](Isa&) { return thread_state().force_scaled_wmma; })
      .def("setForceScaledWMMA", [](Isa&, bool on) { thread_state().force_scaled_wmma = on; });
}

}  // namespace

ThreadState& thread_state() {
  thread_local ThreadState state;
  return state;
}

Target current_target() { return thread_state().target; }

int capability(std::string_view key) { return facts_of(current_target().chip)[key]; }

const ChipFacts& facts_of(const Chip* chip) {
  static std::map<const Chip*, ChipFacts> all;
  const auto [entry, is_new] = all.try_emplace(chip);
  ChipFacts& facts = entry->second;
  if (is_new && chip != nullptr) {
    const Capabilities maps = capabilities(*chip);
    for (const CapabilityMap* map : {&maps.assembler, &maps.architecture, &maps.registers, &maps.bugs}) {
      facts.capabilities.insert(map->begin(), map->end());
    }
    facts.chip = chip;
    facts.constant_soffset = facts["HasMUBUFConst"] != 0;
    facts.has_banks = facts["HasVgprMSB"] != 0;
    facts.has_mfma = facts["HasMFMA"] != 0;
    facts.has_smfma = facts["HasSMFMA"] != 0;
    facts.names_blocks = facts["HasMFMA_explictB"] != 0;
  }
  return facts;
}

const Chip* chip_of(nb::handle version) {
  const Version wanted = version_of(version);
  for (const Chip& chip : chips()) {
    if (std::equal(wanted.begin(), wanted.end(), chip.version.begin())) return &chip;
  }
  return nullptr;
}

nb::dict capability_map(size_t which) { return copy_of_map(current_target().chip, which); }

nb::object kernel_info() {
  return kernel_info_class.handle()(isa_version(current_target().chip), current_target().wave);
}

void bind_state() {
  bind_records();
  known = nb::dict().release();
  isa_class.define({.name = "rocIsa", .doc = "The chips that are known, and the one that each thread writes for."});
  static const nb::handle kInstance = blank(isa_class).release();
  isa_class
      .add("getInstance",
           nb::cpp_function([] { return kInstance; }, nb::name("getInstance"), nb::sig("def getInstance() -> rocIsa")))
      .def(
          "init",
          [](Isa&, nb::handle arch, nb::handle, bool) { known[isa_version(&known_chip(arch))] = info_of(arch); },
          "arch"_a, "assemblerPath"_a.none() = "", "debug"_a = false, "Starts no process, and ignores the path.")
      .def("isInit", [](Isa&) { return nb::len(known) != 0; })
      .def("setKernel", set_kernel, "arch"_a, "wavefrontSize"_a, "Selects the chip and wave size for this thread.")
      .def("getKernel", [](Isa&) { return kernel_info(); })
      .def("getIsaInfo", [](Isa&, nb::handle arch) { return info_of(arch); })
      .def("getData", [](Isa&) { return nb::steal<nb::dict>(PyDict_Copy(known.ptr())); })
      .def("setData", [](Isa&, const nb::dict& data) { nb::steal(std::exchange(known, PyDict_Copy(data.ptr()))); });
  size_t which = 0;
  for (const char* name : {"getAsmCaps", "getArchCaps", "getRegCaps", "getAsmBugs"}) {
    isa_class.def(name, [map = which++](Isa&) { return capability_map(map); });
  }
  bind_thread_settings();

  submodule("")
      .def("isaToGfx", gfx_name, "arch"_a, "(9, 0, 10) is 'gfx90a'.")
      .def("isSupportedByStinkyTofu", [](nb::handle arch) { return chip_of(arch) != nullptr; })
      .def("getRegisteredArchKeys", [] {
        nb::list names;
        for (const Chip& chip : chips()) names.append(to_str(chip.name));
        return names;
      });
}

}  // namespace wavesmith::rocisa
