// Several objects become one, and the arithmetic of relocations.
#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <unordered_map>

#include "object/elf.hpp"
#include "program/symbols.hpp"
#include "wavesmith/limits.hpp"

namespace wavesmith {
namespace {

// Padding each piece could multiply a section's size, so larger ones are kept as they are.
constexpr uint64_t kMostMerged = 1 << 22;

std::string_view output_name(std::string_view name) {
  for (const std::string_view family : {".text", ".rodata", ".data.rel.ro", ".data", ".bss"}) {
    if (belongs_to(name, family)) return family;
  }
  return name;
}

// The constants or strings of a mergeable section, and where each has gone.
struct Piece {
  uint64_t from;
  std::string_view bytes;
  uint32_t group;
  uint64_t to = 0;
};

// Keeps one of each, in ld.lld's order: by the top five bits of a hash. Gives nothing for a section that must stay.
std::vector<Piece> merge_pieces(Object::Section& section) {
  const bool strings = (section.flags & SHF_STRINGS) != 0;
  if ((section.flags & (SHF_MERGE | SHF_WRITE | SHF_EXECINSTR)) != SHF_MERGE || !section.relocations.empty() ||
      section.entry_size == 0 || (strings && section.entry_size != 1) ||
      section.bytes.size() > kMostMerged / section.alignment) {
    return {};
  }
  const std::vector<std::byte> before = std::exchange(section.bytes, {});
  std::vector<Piece> pieces;
  for (std::string_view rest = as_text(before); !rest.empty(); rest.remove_prefix(pieces.back().bytes.size())) {
    const std::string_view hashed = rest.substr(0, strings ? rest.find('\0') : section.entry_size);
    pieces.push_back({before.size() - rest.size(), rest.substr(0, hashed.size() + (strings ? 1 : 0)),
                      static_cast<uint32_t>(XXH3_64bits(hashed.data(), hashed.size())) >> 27});
  }
  std::stable_sort(pieces.begin(), pieces.end(), [](const Piece& a, const Piece& b) { return a.group < b.group; });
  std::unordered_map<std::string_view, uint64_t> placed;
  for (Piece& piece : pieces) {
    const auto [found, is_new] = placed.try_emplace(piece.bytes, aligned(section.bytes.size(), section.alignment));
    piece.to = found->second;
    if (!is_new) continue;
    section.bytes.resize(piece.to);
    append_text(section.bytes, piece.bytes);
  }
  std::sort(pieces.begin(), pieces.end(), [](const Piece& a, const Piece& b) { return a.from < b.from; });
  return pieces;
}

void merge_constants(Object& object) {
  std::vector<std::vector<Piece>> pieces;
  pieces.reserve(object.sections.size());
  for (Object::Section& section : object.sections) pieces.push_back(merge_pieces(section));
  const auto moved = [&](const Object::Symbol& symbol, uint64_t offset) {
    if (symbol.section >= pieces.size() || pieces[symbol.section].empty()) return offset;
    const Piece& piece = *std::prev(std::partition_point(pieces[symbol.section].begin(), pieces[symbol.section].end(),
                                                         [&](const Piece& one) { return one.from <= offset; }));
    return piece.to + (offset - piece.from);
  };
  for (Object::Section& section : object.sections) {
    for (Object::Relocation& relocation : section.relocations) {
      const Object::Symbol& symbol = object.symbols[relocation.symbol];
      if (symbol.type == STT_SECTION) relocation.addend = moved(symbol, relocation.addend);
    }
  }
  for (Object::Symbol& symbol : object.symbols) {
    // A section's own symbol will no longer stand at the start of a section.
    if (symbol.type == STT_SECTION) {
      symbol.type = STT_NOTYPE;
    } else {
      symbol.value = moved(symbol, symbol.value);
    }
  }
}

// What runs with a feature on or off alike can join either.
bool merge_setting(Setting& merged, Setting other) {
  if (merged == Setting::Any) merged = other;
  return other == merged || other == Setting::Any;
}

class Linker {
 public:
  explicit Linker(const Object& first)
      : result_{first.origin, first.chip, first.xnack, first.sramecc, first.version, false, {}, {}, {}} {}

  void add(Object& object) {
    const auto describe = [](const Object& one) {
      return fmt::format("{} with code object version {}", target_id(*one.chip, one.xnack, one.sramecc), one.version);
    };
    if (object.was_linked)
      throw Error({{"a loadable code object cannot be linked again; assemble with -c", object.origin}});
    if (object.chip != result_.chip || object.version != result_.version ||
        !merge_setting(result_.xnack, object.xnack) || !merge_setting(result_.sramecc, object.sramecc)) {
      throw Error({{fmt::format("this is for {}, but earlier inputs are for {}", describe(object), describe(result_)),
                    object.origin}});
    }
    merge_constants(object);
    std::vector<Home> homes;
    homes.reserve(object.sections.size());
    for (Object::Section& section : object.sections) homes.push_back(add_section(section, object.origin));
    std::vector<uint32_t> numbers;
    for (Object::Symbol& symbol : object.symbols) {
      if (symbol.section < homes.size()) {
        symbol.value += homes[symbol.section].offset;
        symbol.section = homes[symbol.section].section;
      }
      numbers.push_back(add_symbol(std::move(symbol), object.origin));
    }
    for (size_t index = 0; index < homes.size(); ++index) {
      for (Object::Relocation relocation : object.sections[index].relocations) {
        relocation.offset += homes[index].offset;
        relocation.symbol = numbers[relocation.symbol];
        result_.sections[homes[index].section].relocations.push_back(relocation);
      }
    }
    for (Object::Use& use : object.uses) result_.uses.push_back({numbers[use.symbol], std::move(use.place)});
  }

  Object result() && {
    if (!errors_.empty()) throw Error(std::move(errors_));
    return std::move(result_);
  }

 private:
  struct Home {
    uint32_t section;
    uint64_t offset;
  };
  struct Global {
    uint32_t number;
    const std::string* origin;
  };

  Home add_section(Object::Section& section, const std::string& origin) {
    const auto [found, is_new] = sections_.try_emplace(std::string(output_name(section.name)), result_.sections.size());
    if (is_new) result_.sections.push_back({found->first, section.type});
    Object::Section& merged = result_.sections[found->second];
    const Home home{found->second, aligned(merged.bytes.size(), section.alignment)};
    total_ += home.offset - merged.bytes.size() + section.bytes.size();
    if (total_ > limits::kLinkedBytes || result_.sections.size() > limits::kSections) {
      throw Error({{fmt::format("the linked code object would have more than {} MiB or {} sections",
                                limits::kLinkedBytes >> 20, limits::kSections),
                    origin}});
    }
    if (merged.type != section.type) merged.type = SHT_PROGBITS;
    merged.flags |= section.flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR);
    merged.alignment = std::max(merged.alignment, section.alignment);
    if (home.offset == 0) {
      merged.bytes = std::move(section.bytes);
    } else {
      merged.bytes.resize(home.offset);
      append_text(merged.bytes, as_text(std::exchange(section.bytes, {})));
    }
    return home;
  }

  uint32_t add_symbol(Object::Symbol symbol, const std::string& origin) {
    const uint32_t fresh = result_.symbols.size();
    Global* global = nullptr;
    if (symbol.binding != STB_LOCAL) global = &globals_.try_emplace(symbol.name, Global{fresh, &origin}).first->second;
    if (global == nullptr || global->number == fresh) {
      result_.symbols.push_back(std::move(symbol));
      return fresh;
    }
    Object::Symbol& known = result_.symbols[global->number];
    const auto strength = [](const Object::Symbol& one) {
      return (one.section == Object::kUndefined ? 0 : 2) + (one.binding == STB_WEAK ? 0 : 1);
    };
    if (strength(known) == 3 && strength(symbol) == 3 && errors_.size() < limits::kErrors) {
      errors_.push_back({fmt::format("'{}' is also defined in {}", symbol.name, *global->origin), origin});
    }
    // The narrowest visibility holds: internal, hidden, protected, default.
    const uint8_t visibility = std::min<uint8_t>(known.visibility - 1, symbol.visibility - 1) + 1;
    if (strength(symbol) > strength(known)) {
      known = std::move(symbol);
      global->origin = &origin;
    }
    known.visibility = visibility;
    return global->number;
  }

  Object result_;
  std::unordered_map<std::string, uint32_t> sections_;
  std::unordered_map<std::string, Global> globals_;
  std::vector<Diagnostic> errors_;
  uint64_t total_ = 0;
};

}  // namespace

Object link(std::vector<Object> objects) {
  if (objects.empty()) throw Error("there is nothing to link");
  Linker linker(objects.front());
  for (Object& object : objects) linker.add(object);
  return std::move(linker).result();
}

Diagnostic undefined(const Object& object, uint32_t symbol) {
  const auto use = std::find_if(object.uses.begin(), object.uses.end(),
                                [&](const Object::Use& one) { return one.symbol == symbol; });
  Diagnostic diagnostic = use != object.uses.end() ? use->place : Diagnostic{};
  diagnostic.message.insert(0, fmt::format("'{}' is not defined", object.symbols[symbol].name));
  return diagnostic;
}

std::string does_not_fit(int64_t value, unsigned bytes) {
  return fmt::format("{} does not fit in {} byte{}", value, bytes, bytes == 1 ? "" : "s");
}

std::string target_id(const Chip& chip, Setting xnack, Setting sramecc) {
  const auto feature = [](std::string_view name, Setting setting) {
    return setting < Setting::Off ? "" : fmt::format(":{}{}", name, setting == Setting::On ? '+' : '-');
  };
  return std::string(chip.name) + feature("sramecc", sramecc) + feature("xnack", xnack);
}

unsigned width_of(RelocationType type) {
  if (type == RelocationType::Abs64 || type == RelocationType::Rel64) return 8;
  if (type == RelocationType::Rel16) return 2;
  return type > RelocationType::None && type <= RelocationType::Rel32Hi ? 4 : 0;
}

void patch(std::byte* bytes, RelocationType type, uint64_t target, uint64_t place) {
  using enum RelocationType;
  auto value = static_cast<int64_t>(is_absolute(type) ? target : target - place);
  if (type == Rel16) {
    if (value % 4 != 0) throw ValueError{"the branch does not land on a multiple of 4 bytes"};
    value = value / 4 - 1;
    if (value < INT16_MIN || value > INT16_MAX) {
      throw ValueError{fmt::format("the branch is {} dwords from its target, and reaches from {} to {}", value,
                                   INT16_MIN, INT16_MAX)};
    }
  }
  if (type == Abs32Hi || type == Rel32Hi || type == GotHi) value >>= 32;
  if ((type == Abs32 || type == Rel32 || type == Got) && !fits(value, 4)) throw ValueError{does_not_fit(value, 4)};
  std::memcpy(bytes, &value, width_of(type));
}

}  // namespace wavesmith
