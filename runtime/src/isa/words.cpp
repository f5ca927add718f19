#include "isa/words.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "isa/encodings.hpp"
#include "wavesmith/error.hpp"

namespace wavesmith {
namespace {

// 0 if the name is not in the table.
template <typename NameAt>
uint16_t look_up(std::span<const uint16_t> slots, std::string_view name, NameAt name_at) {
  for (size_t slot = XXH3_64bits(name.data(), name.size());; ++slot) {
    const uint16_t index = slots[slot & (slots.size() - 1)];
    if (index == 0 || name_at(index) == name) return index;
  }
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::ranges::iota(row, 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

std::string closest_mnemonics(const Chip* chip, std::string_view name) {
  constexpr size_t kMostEdits = 2;
  constexpr size_t kMostNames = 4;
  std::array<std::vector<std::string_view>, kMostEdits + 1> by_distance;
  for (uint16_t index = 1; index + 1U < kWords.mnemonic_starts.size(); ++index) {
    const std::string_view other = name_of(Mnemonic{index});
    const bool near_in_length = other.size() <= name.size() + kMostEdits && name.size() <= other.size() + kMostEdits;
    if (!near_in_length || (chip != nullptr && chip->find(Mnemonic{index}) == 0)) continue;
    if (const size_t edits = edit_distance(name, other); edits <= kMostEdits) by_distance[edits].push_back(other);
  }
  std::string list;
  for (const auto& names : by_distance) {
    for (size_t i = 0; i < std::min(names.size(), kMostNames); ++i) append_listed(list, names[i]);
    if (!list.empty()) break;
  }
  return list;
}

}  // namespace

void append_listed(std::string& list, std::string_view item) { list.append(list.empty() ? "" : ", ").append(item); }

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& c : lowered) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c;
  return lowered;
}

std::pair<Mnemonic, Suffix> split_mnemonic(std::string_view name) {
  if (const Mnemonic whole = find_mnemonic(name); whole != Mnemonic::None) return {whole, Suffix::None};
  for (const Suffix suffix : {Suffix::E32, Suffix::E64, Suffix::Sdwa, Suffix::E64Dpp, Suffix::Dpp}) {
    const std::string_view ending = name_of(suffix);
    if (name.ends_with(ending)) return {find_mnemonic(name.substr(0, name.size() - ending.size())), suffix};
  }
  return {};
}

const Chip* find_chip(std::string_view name) {
  for (const Chip& chip : chips()) {
    if (chip.name == name) return &chip;
  }
  return nullptr;
}

Target make_target(std::string_view chip, unsigned wave) {
  const Chip* found = find_chip(chip);
  if (found == nullptr) {
    std::string known;
    for (const Chip& each : chips()) append_listed(known, each.name);
    throw Error(fmt::format("unknown chip '{}'; the chips are {}", chip, known));
  }
  if (wave == 0) return {found, found->default_wave};
  if (!(wave == 32 && found->has_wave32) && !(wave == 64 && found->has_wave64)) {
    throw Error(fmt::format("{} has no wave size {}", chip, wave));
  }
  return {found, static_cast<uint8_t>(wave)};
}

Mnemonic find_mnemonic(std::string_view name) {
  return Mnemonic{look_up(kWords.mnemonic_slots, name, [](uint16_t index) { return name_of(Mnemonic{index}); })};
}

const Keyword& find_keyword(std::string_view name) {
  return kWords.keywords[look_up(kWords.keyword_slots, name, [](uint16_t i) { return kWords.keywords[i].name; })];
}

std::string_view name_of(Mnemonic mnemonic) {
  const uint32_t* start = &kWords.mnemonic_starts[static_cast<size_t>(mnemonic)];
  return {kWords.mnemonic_text + start[0], start[1] - start[0]};
}

std::string_view name_of(Modifier modifier) { return syntax_of(modifier).name; }

std::string_view name_of(Special special) { return kWords.specials[static_cast<size_t>(special)]; }

std::string_view name_of(Suffix suffix) {
  constexpr std::array<std::string_view, 6> kNames = {"", "_e32", "_e64", "_sdwa", "_dpp", "_e64_dpp"};
  return kNames[static_cast<size_t>(suffix)];
}

std::optional<int64_t> find_constant(const Chip& chip, std::string_view name) {
  const auto index = find_keyword(name).constant;
  if (!index || chip.encodings->constants[*index] == 0) return std::nullopt;
  return chip.encodings->constants[*index] - 1;
}

std::string_view constant_name(const Chip& chip, std::string_view prefix, int64_t value) {
  for (size_t index = 0; index < kWords.constants.size(); ++index) {
    const std::string_view name = kWords.constants[index];
    if (chip.encodings->constants[index] == value + 1 && name.starts_with(prefix)) return name;
  }
  return {};
}

std::string explain_missing(const Chip* chip, std::string_view name) {
  for (const auto& [pattern, kind] : kWords.refusals) {
    if (pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern) {
      return fmt::format("{} is not supported: {} instructions are of no use to a compute kernel", name, kind);
    }
  }
  const Mnemonic mnemonic = find_mnemonic(name);
  if (mnemonic == Mnemonic::None || chip == nullptr) {
    const std::string closest = closest_mnemonics(chip, name);
    return fmt::format("unknown instruction '{}'{}", name, closest.empty() ? "" : "; did you mean " + closest + "?");
  }
  std::string others;
  for (const Chip& other : chips()) {
    if (other.find(mnemonic) != 0) append_listed(others, other.name);
  }
  return fmt::format("{} has no {}; it is {}", chip->name, name,
                     others.empty() ? "a chip-neutral name, which `schedule` lowers" : "on " + others);
}

}  // namespace wavesmith
