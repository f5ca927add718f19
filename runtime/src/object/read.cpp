// An ELF file as an Object. Nothing in the file is trusted.
#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "object/descriptor.hpp"
#include "object/elf.hpp"
#include "wavesmith/limits.hpp"

namespace wavesmith {
namespace {

class ObjectReader {
 public:
  ObjectReader(std::string_view file, std::string origin) : file_(file) { object_.origin = std::move(origin); }

  Object run() && {
    if (!is_code_object(file_)) fail("this is not a code object");
    const auto header = load<Elf64_Ehdr>(slice(0, sizeof(Elf64_Ehdr), "the header").data());
    read_target(header);
    require(header.e_shentsize == sizeof(Elf64_Shdr) && header.e_shnum != 0, "it has no table of sections");
    headers_ = table<Elf64_Shdr>(slice(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr), "the table of sections"));
    for (const Elf64_Shdr& section : headers_) read_section(section, header.e_shstrndx);
    const auto is = [](uint32_t type) { return [type](const Elf64_Shdr& section) { return section.sh_type == type; }; };
    auto symbols = std::find_if(headers_.begin(), headers_.end(), is(SHT_SYMTAB));
    if (symbols == headers_.end()) symbols = std::find_if(headers_.begin(), headers_.end(), is(SHT_DYNSYM));
    if (symbols != headers_.end()) {
      for (const Elf64_Sym& symbol : table<Elf64_Sym>(content(*symbols))) read_symbol(symbol, symbols->sh_link);
    }
    for (const Elf64_Shdr& section : headers_) {
      require(section.sh_type != SHT_REL, "it has relocations without addends");
      if (section.sh_type == SHT_RELA)
        object_.was_linked ? read_load_time_relocations(section) : read_relocations(section);
    }
    return std::move(object_);
  }

 private:
  [[noreturn]] void fail(std::string message) const { throw Error({{std::move(message), object_.origin}}); }
  void require(bool holds, std::string_view otherwise) const {
    if (!holds) fail(fmt::format("the code object is damaged: {}", otherwise));
  }

  [[nodiscard]] std::string_view slice(uint64_t offset, uint64_t size, std::string_view what) const {
    if (offset > file_.size() || size > file_.size() - offset) {
      fail(fmt::format("the code object is truncated: {} lies beyond its {} bytes", what, file_.size()));
    }
    return file_.substr(offset, size);
  }

  // Sections and names may overlap in the file, so what is taken out is counted.
  void spend(uint64_t size) {
    const uint64_t most = std::min(limits::kLinkedBytes, limits::kObjectBytes + 4 * file_.size());
    require(size <= most - spent_, "its parts are too large");
    spent_ += size;
  }

  std::string_view content(const Elf64_Shdr& section) {
    const std::string_view bytes = slice(section.sh_offset, section.sh_size, "a section");
    spend(bytes.size());
    return bytes;
  }

  template <class Row>
  static std::vector<Row> table(std::string_view bytes) {
    std::vector<Row> rows(bytes.size() / sizeof(Row));
    for (size_t index = 0; index < rows.size(); ++index) rows[index] = load<Row>(&bytes[index * sizeof(Row)]);
    return rows;
  }

  std::string name(uint32_t strings, uint32_t offset) {
    require(strings < headers_.size() && offset < headers_[strings].sh_size, "a name lies outside its table");
    const std::string_view rest =
        slice(headers_[strings].sh_offset, headers_[strings].sh_size, "a table of names").substr(offset);
    const std::string_view found = rest.substr(0, rest.find('\0'));
    spend(found.size());
    return std::string(found);
  }

  void read_target(const Elf64_Ehdr& header) {
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
        header.e_machine != EM_AMDGPU || header.e_ident[EI_OSABI] != kHsaAbi ||
        (header.e_type != ET_REL && header.e_type != ET_DYN)) {
      fail("this ELF file is not an AMD GPU code object");
    }
    object_.was_linked = header.e_type == ET_DYN;
    object_.version = header.e_ident[EI_ABIVERSION] + kVersionOverAbiVersion;
    if (object_.version < kOldestVersion || object_.version > kNewestVersion) {
      fail(fmt::format("code object version {} is not supported, only {} to {}", object_.version, kOldestVersion,
                       kNewestVersion));
    }
    const uint8_t machine = header.e_flags & 0xff;
    for (const Chip& chip : chips()) {
      if (object_.chip == nullptr && object_facts(chip).elf_machine == machine) object_.chip = &chip;
    }
    if (object_.chip == nullptr) fail(fmt::format("the code object is for an unknown chip, number {:#x}", machine));
    const auto setting = [&](bool supported, unsigned shift) {
      return supported ? std::max(Setting::Any, static_cast<Setting>(header.e_flags >> shift & 3))
                       : Setting::Unsupported;
    };
    object_.xnack = setting(object_facts(*object_.chip).xnack, kXnackShift);
    object_.sramecc = setting(object_facts(*object_.chip).sramecc, kSrameccShift);
  }

  void read_section(const Elf64_Shdr& header, uint32_t names) {
    indices_.push_back(Object::kUndefined);
    if (std::none_of(kSectionTypes.begin(), kSectionTypes.end(),
                     [&](const ElfWord& type) { return type.value == header.sh_type; }))
      return;
    Object::Section section{name(names, header.sh_name), header.sh_type, header.sh_flags & ~uint64_t{SHF_GROUP},
                            header.sh_entsize, std::max<uint64_t>(1, header.sh_addralign)};
    if (is_debug_section(section.name) || section.name == ".relro_padding" || section.name == ".comment") return;
    require(std::has_single_bit(section.alignment) && section.alignment <= limits::kAlignment,
            "a section's alignment is invalid");
    require(object_.sections.size() < limits::kSections, "it has too many sections");
    if (header.sh_type == SHT_NOBITS) {
      spend(header.sh_size);
      section.bytes.resize(header.sh_size);
    } else {
      append_text(section.bytes, content(header));
    }
    if (object_.was_linked) section.address = header.sh_addr;
    indices_.back() = object_.sections.size();
    object_.sections.push_back(std::move(section));
  }

  // A symbol in a section that was left out stays, without a name, so that the indices hold.
  void read_symbol(const Elf64_Sym& read, uint32_t names) {
    spend(sizeof(Object::Symbol));
    Object::Symbol symbol{name(names, read.st_name),
                          Object::kUndefined,
                          read.st_value,
                          read.st_size,
                          static_cast<uint8_t>(ELF64_ST_BIND(read.st_info)),
                          static_cast<uint8_t>(ELF64_ST_TYPE(read.st_info)),
                          static_cast<uint8_t>(ELF64_ST_VISIBILITY(read.st_other))};
    if (read.st_shndx == SHN_ABS) {
      symbol.section = Object::kAbsolute;
    } else if (read.st_shndx != SHN_UNDEF) {
      if (read.st_shndx >= indices_.size()) fail(fmt::format("the symbol '{:.200}' lies in no section", symbol.name));
      symbol.section = indices_[read.st_shndx];
      if (symbol.section != Object::kUndefined) symbol.value -= object_.sections[symbol.section].address;
    }
    if (symbol.section == Object::kUndefined && (read.st_shndx != SHN_UNDEF || symbol.binding == STB_LOCAL)) {
      symbol = {{}, Object::kAbsolute};
    }
    if (object_.was_linked && symbol.binding != STB_LOCAL) globals_.emplace(symbol.name, object_.symbols.size());
    object_.symbols.push_back(std::move(symbol));
  }

  void add_relocation(uint32_t index, const Object::Relocation& relocation) {
    Object::Section& section = object_.sections[index];
    const unsigned width = width_of(relocation.type);
    require(width != 0 && relocation.symbol < object_.symbols.size(), "a relocation is invalid");
    require(relocation.offset < section.bytes.size() && width <= section.bytes.size() - relocation.offset,
            "a relocation lies outside its section");
    section.relocations.push_back(relocation);
  }

  static RelocationType type_of(const Elf64_Rela& read) {
    return static_cast<RelocationType>(std::min<uint64_t>(ELF64_R_TYPE(read.r_info), UINT8_MAX));
  }

  void read_relocations(const Elf64_Shdr& header) {
    require(header.sh_info < indices_.size(), "relocations are for no section");
    if (indices_[header.sh_info] == Object::kUndefined) return;
    for (const Elf64_Rela& read : table<Elf64_Rela>(content(header))) {
      add_relocation(indices_[header.sh_info],
                     {read.r_offset, type_of(read), static_cast<uint32_t>(ELF64_R_SYM(read.r_info)), read.r_addend});
    }
  }

  void read_load_time_relocations(const Elf64_Shdr& header) {
    require(header.sh_link < headers_.size(), "relocations have no symbols");
    const Elf64_Shdr& names = headers_[header.sh_link];
    const std::vector<Elf64_Sym> symbols = table<Elf64_Sym>(content(names));
    const Addresses addresses(object_);
    for (const Elf64_Rela& read : table<Elf64_Rela>(content(header))) {
      const bool relative = type_of(read) == RelocationType::Relative64;
      const std::optional<Addresses::Spot> place = addresses.find(read.r_offset);
      const std::optional<Addresses::Spot> target = addresses.find(read.r_addend);
      require(place && (relative ? target.has_value() : ELF64_R_SYM(read.r_info) < symbols.size()),
              "a relocation is invalid");
      uint32_t symbol = object_.symbols.size();
      if (relative) {
        object_.symbols.push_back({{}, target.value().section, target.value().offset});
      } else {
        const auto found = globals_.find(name(names.sh_link, symbols[ELF64_R_SYM(read.r_info)].st_name));
        require(found != globals_.end(), "a relocation names no global symbol");
        symbol = found->second;
      }
      add_relocation(place.value().section, {place.value().offset, relative ? RelocationType::Abs64 : type_of(read),
                                             symbol, relative ? 0 : read.r_addend});
    }
  }

  std::string_view file_;
  Object object_;
  std::vector<Elf64_Shdr> headers_;
  std::vector<uint32_t> indices_;  // in the object, by index in the file
  std::unordered_map<std::string, uint32_t> globals_;
  uint64_t spent_ = 0;
};

}  // namespace

Addresses::Addresses(const Object& object) {
  for (uint32_t index = 0; object.was_linked && index < object.sections.size(); ++index) {
    const Object::Section& section = object.sections[index];
    if ((section.flags & SHF_ALLOC) != 0) ranges_.push_back({section.address, section.bytes.size(), index});
  }
  std::sort(ranges_.begin(), ranges_.end());
}

std::optional<Addresses::Spot> Addresses::find(uint64_t address) const {
  const auto after = std::upper_bound(ranges_.begin(), ranges_.end(), Range{address, UINT64_MAX, 0});
  if (after == ranges_.begin() || address - after[-1].start > after[-1].size) return {};
  return Spot{after[-1].section, address - after[-1].start};
}

bool is_code_object(std::string_view bytes) { return bytes.starts_with(ELFMAG); }

Object read_object(std::string_view bytes, std::string origin) { return ObjectReader(bytes, std::move(origin)).run(); }

}  // namespace wavesmith
