#include "syntax/immediates.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

namespace wavesmith {
namespace {

constexpr std::string_view kRegisterPrefix = "HW_REG_";
constexpr std::string_view kMessagePrefix = "MSG_";
constexpr std::array<std::string_view, 4> kIndexModes = {"SRC0", "SRC1", "SRC2", "DST"};

struct HardwareRegister {
  int64_t id = 0;
  int64_t offset = 0;
  int64_t size = 32;

  [[nodiscard]] int64_t packed() const { return id | offset << 6 | (size - 1) << 11; }
};

class MacroParser {
 public:
  MacroParser(Scanner& scanner, const Chip& chip, Symbols& symbols)
      : scanner_(scanner), chip_(chip), symbols_(symbols) {}

  int64_t hwreg() {
    HardwareRegister field{.id = hwreg_id()};
    if (scanner_.accept(',')) {
      field.offset = number("a bit offset", 0, 31);
      field.size = next_number("a bit count", 1, 32);
    }
    return field.packed();
  }

  int64_t hwreg_fields() {
    std::optional<int64_t> id;
    std::optional<int64_t> offset;
    std::optional<int64_t> size;
    if (scanner_.peek() == '}') return HardwareRegister().packed();
    do {
      const Scanner start = scanner_;
      const std::string_view name = scanner_.name();
      auto* field = name == "id" ? &id : name == "offset" ? &offset : name == "size" ? &size : nullptr;
      if (field == nullptr || *field) start.fail("expected id, offset or size, each at most once");
      scanner_.expect(':');
      *field = field == &id       ? hwreg_id()
               : field == &offset ? number("a bit offset", 0, 31)
                                  : number("a bit count", 1, 32);
    } while (scanner_.accept(','));
    return HardwareRegister{id.value_or(0), offset.value_or(0), size.value_or(32)}.packed();
  }

  int64_t sendmsg() {
    if (const auto named = constant(kMessagePrefix)) return *named;
    int64_t message = number("a message", 0, (1 << chip_.encodings->message_bits) - 1);
    if (scanner_.accept(',')) message |= number("an operation", 0, 7) << 4;
    if (scanner_.accept(',')) message |= number("a stream", 0, 3) << 8;
    return message;
  }

  int64_t gpr_idx() {
    int64_t modes = 0;
    if (scanner_.peek() == ')') return modes;
    do {
      const Scanner start = scanner_;
      const auto index = std::ranges::find(kIndexModes, scanner_.name()) - kIndexModes.begin();
      if (index == std::ssize(kIndexModes) || (modes >> index & 1) != 0)
        start.fail("expected SRC0, SRC1, SRC2 or DST, each at most once");
      modes |= 1 << index;
    } while (scanner_.accept(','));
    return modes;
  }

  int64_t swizzle() {
    const Scanner start = scanner_;
    const std::string_view mode = scanner_.name();
    if (mode == "QUAD_PERM") {
      int64_t lanes = 0x8000;
      for (int i = 0; i < 4; ++i) lanes |= next_number("a lane", 0, 3) << 2 * i;
      return lanes;
    }
    if (mode == "BITMASK_PERM") return swizzle_pattern();
    if (mode == "SWAP") return lane_masks(31, 0, group_size(1, 16));
    if (mode == "REVERSE") return lane_masks(31, 0, group_size(2, 32) - 1);
    if (mode == "BROADCAST") {
      const int64_t size = group_size(2, 32);
      return lane_masks(32 - size, next_number("a lane", 0, size - 1), 0);
    }
    if (mode == "FFT") return 0xe000 | next_number("an FFT swizzle", 0, 31);
    if (mode != "ROTATE") start.fail("expected QUAD_PERM, BITMASK_PERM, BROADCAST, SWAP, REVERSE, FFT or ROTATE");
    const int64_t direction = next_number("a direction", 0, 1);
    return 0xc000 | direction << 10 | next_number("a lane count", 0, 31) << 5;
  }

 private:
  int64_t number(std::string_view what, int64_t min, int64_t max) {
    return parse_in_range(scanner_, symbols_, what, min, max);
  }

  int64_t next_number(std::string_view what, int64_t min, int64_t max) {
    scanner_.expect(',');
    return number(what, min, max);
  }

  std::optional<int64_t> constant(std::string_view prefix) {
    const std::string_view name = scanner_.peek_name();
    if (!name.starts_with(prefix) || is_variable(symbols_, name)) return std::nullopt;
    const auto value = find_constant(chip_, name);
    if (!value) scanner_.fail(fmt::format("{} has no {}", chip_.name, name));
    scanner_.advance(name.size());
    return value;
  }

  int64_t hwreg_id() {
    const auto named = constant(kRegisterPrefix);
    return named ? *named : number("a hardware register", 0, 63);
  }

  int64_t group_size(int64_t min, int64_t max) {
    const Scanner start = scanner_;
    const int64_t size = next_number("a group size", min, max);
    if (!std::has_single_bit(static_cast<uint64_t>(size))) start.fail("a group size is a power of two");
    return size;
  }

  // A lane reads from lane ((its number & keep) | set) ^ flip.
  static int64_t lane_masks(int64_t keep, int64_t set, int64_t flip) { return keep | set << 5 | flip << 10; }

  int64_t swizzle_pattern() {
    constexpr size_t kLaneBits = 5;
    scanner_.expect(',');
    int64_t masks = 0;
    bool is_valid = scanner_.peek() == '"' && scanner_.peek(kLaneBits + 1) == '"';
    for (size_t i = 1; i <= kLaneBits; ++i) {
      const char letter = scanner_.peek(i);
      is_valid &= std::string_view("01pi").contains(letter);
      masks |= lane_masks(letter > '1' ? 1 : 0, letter == '1' ? 1 : 0, letter == 'i' ? 1 : 0) << (kLaneBits - i);
    }
    if (!is_valid) scanner_.fail("expected five of 0, 1, p and i, in double quotes");
    scanner_.advance(kLaneBits + 2);
    return masks;
  }

  Scanner& scanner_;
  const Chip& chip_;
  Symbols& symbols_;
};

}  // namespace

int64_t parse_in_range(Scanner& scanner, Symbols& symbols, std::string_view what, int64_t min, int64_t max) {
  const Scanner start = scanner;
  const int64_t value = parse_integer(scanner, symbols);
  if (value < min || value > max) start.fail(fmt::format("{} is from {} to {}, not {}", what, min, max, value));
  return value;
}

int64_t parse_immediate_macro(Function macro, Scanner& scanner, const Chip& chip, Symbols& symbols) {
  MacroParser parser(scanner, chip, symbols);
  const int64_t value = macro == Function::Hwreg     ? parser.hwreg()
                        : macro == Function::Sendmsg ? parser.sendmsg()
                        : macro == Function::GprIdx  ? parser.gpr_idx()
                                                     : parser.swizzle();
  scanner.expect(')');
  return value;
}

int64_t parse_hwreg_fields(Scanner& scanner, const Chip& chip, Symbols& symbols) {
  const int64_t value = MacroParser(scanner, chip, symbols).hwreg_fields();
  scanner.expect('}');
  return value;
}

bool print_immediate_macro(std::string& out, const Chip& chip, Type type, int64_t value) {
  if (value < 0 || value > UINT16_MAX) return false;
  if (type == Type::Sendmsg) {
    const std::string_view name = constant_name(chip, kMessagePrefix, value);
    if (!name.empty()) out += fmt::format("sendmsg({})", name);
    return !name.empty();
  }
  if (type != Type::Hwreg) return false;
  const HardwareRegister field{value & 63, value >> 6 & 31, (value >> 11) + 1};
  const std::string_view name = constant_name(chip, kRegisterPrefix, field.id);
  out += fmt::format("hwreg({}, {}, {})", name.empty() ? std::to_string(field.id) : name, field.offset, field.size);
  return true;
}

}  // namespace wavesmith
