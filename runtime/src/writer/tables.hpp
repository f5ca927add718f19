// What the generator makes of the capabilities, occupancy and matrix_types sections.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "wavesmith/capabilities.hpp"
#include "wavesmith/occupancy.hpp"

namespace wavesmith::writer {

// With a `sample`, the value is `value` only if the chip accepts it.
struct Capability {
  CapabilityMap Capabilities::* map;
  std::string_view key;
  std::optional<int> value;
  std::string_view sample = {};
  std::optional<int> otherwise = {};
};

struct MatrixType {
  std::string_view name;
  std::string_view accumulator;
  uint8_t format;
  bool is_signed;
};

struct MatrixOpcode {
  Mnemonic mnemonic;
  std::array<int, 3> shape;
  std::string_view accumulator;
  uint32_t a_types;  // a bit for each of matrix_types()
  uint32_t b_types;
  bool scaled;
  bool takes_formats;
  bool takes_signs;
};

std::span<const Capability> capability_rows(const Chip& chip);
// At the chip's default wave size.
const OccupancyLimits& default_limits(const Chip& chip);
std::span<const MatrixType> matrix_types();
// Those of all chips. Of two that do the same, the more particular comes first.
std::span<const MatrixOpcode> matrix_opcodes();

}  // namespace wavesmith::writer
