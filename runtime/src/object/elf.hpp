// What the assembler, the linker, the reader and the disassembler share of AMD's ELF.
#pragma once

#include <elf.h>

#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "wavesmith/code_object.hpp"

namespace wavesmith {

static_assert(std::endian::native == std::endian::little, "code objects are written straight from memory");

constexpr std::string_view kTriple = "amdgcn-amd-amdhsa--";
constexpr uint8_t kHsaAbi = 64;
constexpr unsigned kOldestVersion = 4;
constexpr unsigned kNewestVersion = 6;
constexpr unsigned kVersionOverAbiVersion = 2;
constexpr unsigned kXnackShift = 8;  // in e_flags, each a Setting
constexpr unsigned kSrameccShift = 10;
constexpr std::string_view kGotSection = ".got";

struct ElfWord {
  std::string_view word;
  uint32_t value;
};
// clang-format off
inline constexpr auto kSectionFlags = std::to_array<ElfWord>({
    {"a", SHF_ALLOC}, {"w", SHF_WRITE}, {"x", SHF_EXECINSTR}, {"M", SHF_MERGE}, {"S", SHF_STRINGS}, {"G", SHF_GROUP},
    {"e", SHF_EXCLUDE}, {"R", SHF_GNU_RETAIN}});
inline constexpr auto kSectionTypes = std::to_array<ElfWord>({
    {"progbits", SHT_PROGBITS}, {"nobits", SHT_NOBITS}, {"note", SHT_NOTE}, {"init_array", SHT_INIT_ARRAY},
    {"fini_array", SHT_FINI_ARRAY}});
inline constexpr auto kSymbolTypes = std::to_array<ElfWord>({
    {"function", STT_FUNC}, {"object", STT_OBJECT}, {"notype", STT_NOTYPE}, {"STT_FUNC", STT_FUNC},
    {"STT_OBJECT", STT_OBJECT}});
// clang-format on

// `.text.f` belongs to `.text`.
constexpr bool belongs_to(std::string_view name, std::string_view family) {
  return name.starts_with(family) && (name.size() == family.size() || name[family.size()] == '.');
}
constexpr bool is_debug_section(std::string_view name) { return name.starts_with(".debug_") || name == ".eh_frame"; }
constexpr uint64_t aligned(uint64_t value, uint64_t step) { return (value + step - 1) / step * step; }

// As a signed or as an unsigned number.
constexpr bool fits(int64_t value, unsigned bytes) {
  return bytes >= 8 || (value >= -(int64_t{1} << (8 * bytes - 1)) && value < int64_t{1} << (8 * bytes));
}
std::string does_not_fit(int64_t value, unsigned bytes);

// As in gfx942:sramecc+:xnack-.
std::string target_id(const Chip& chip, Setting xnack, Setting sramecc);

constexpr bool uses_got(RelocationType type) { return type >= RelocationType::Got && type <= RelocationType::GotHi; }
constexpr bool is_absolute(RelocationType type) {
  return type <= RelocationType::Abs64 || type == RelocationType::Abs32;
}
// In bytes; 0 for a type that no input may hold.
unsigned width_of(RelocationType type);
// Writes what a relocation at address `place` makes of address `target`. Throws ValueError if it is out of reach.
void patch(std::byte* bytes, RelocationType type, uint64_t target, uint64_t place);

// The message for a symbol that nothing defines, at its first use.
Diagnostic undefined(const Object& object, uint32_t symbol);

// Which section of a loadable code object an address lies in, or ends.
class Addresses {
 public:
  struct Spot {
    uint32_t section;
    uint64_t offset;
    bool operator<(const Spot& other) const {
      return std::pair(section, offset) < std::pair(other.section, other.offset);
    }
  };

  explicit Addresses(const Object& object);
  [[nodiscard]] std::optional<Spot> find(uint64_t address) const;

 private:
  struct Range {
    uint64_t start;
    uint64_t size;
    uint32_t section;
    bool operator<(const Range& other) const { return std::pair(start, size) < std::pair(other.start, other.size); }
  };
  std::vector<Range> ranges_;
};

template <class Plain>
void append(std::vector<std::byte>& bytes, const Plain& value) {
  const auto* first = reinterpret_cast<const std::byte*>(&value);
  bytes.insert(bytes.end(), first, first + sizeof value);
}
inline void append_text(std::vector<std::byte>& bytes, std::string_view text) {
  const auto* first = reinterpret_cast<const std::byte*>(text.data());
  bytes.insert(bytes.end(), first, first + text.size());
}
inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
template <class Plain>
Plain load(const void* bytes) {
  Plain value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

}  // namespace wavesmith
