// Operands and modifiers.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <unordered_map>

#include "rocisa/record.hpp"

namespace wavesmith::rocisa {

extern Class container_class, holder_container_class, vcc_class, exec_class;

struct Container : Value {
  static constexpr const Class& kClass = container_class;
  static constexpr auto kName = nb::detail::const_name("Container");
};

constexpr std::array<std::string_view, 4> kPrefixes{"vgpr", "sgpr", "accgpr", "mgpr"};

struct Register : Record {
  static constexpr const Class& kClass = register_class;
  static constexpr auto kName = nb::detail::const_name("RegisterContainer");

  enum class File : uint8_t { Vector, Scalar, Accumulator, M };
  enum Flag : uint8_t {
    kMinus = 1,
    kAbs = 2,
    kMacro = 4,
    kOff = 8,
    kInlineAsm = 16,
    kLow = 32,
    kHigh = 64,
    kBare = 128,  // the name is a whole expression, with no `vgpr` before it
  };

  int32_t index;
  int16_t count;
  File file;
  uint8_t flags;
  PyObject* name;  // as it is printed, with its offsets: "ValuC+4+1". Null for a numbered register.

  [[nodiscard]] bool has(Flag wanted) const { return (flags & wanted) != 0; }
  void set(Flag wanted, bool on) { flags = on ? flags | wanted : flags & ~wanted; }
  // "v", and the "vgpr" that begins its symbols.
  [[nodiscard]] std::string_view letter() const { return {prefix().data(), prefix().size() - 3}; }
  [[nodiscard]] std::string_view prefix() const { return kPrefixes[static_cast<size_t>(file)]; }
  // `count` registers, from `offset` within this one.
  nb::object part(int offset, int part_count);
};
static_assert(sizeof(Register) == 32);

inline Register* as_register(PyObject* operand) {
  return (nature_of(operand) & kIsRegister) != 0 ? as<Register>(operand) : nullptr;
}

void print_register(Printer& printer, Record* record);
// As far as their text tells: two symbols are taken to differ.
bool overlap(const Register& a, const Register& b);

// A name's base, and the sum of the integers that follow it.
struct SplitName {
  std::string_view base;
  int64_t offset = 0;
};
SplitName split_name(std::string_view name);
std::optional<int64_t> parse_integer(std::string_view text);
std::string_view trimmed(std::string_view text);

struct ValueSet;

// The values that `.set` has given so far.
class Symbols {
 public:
  explicit Symbols(const Symbols* outer = nullptr) : outer_(outer) {}

  void define(const ValueSet& set);
  [[nodiscard]] std::optional<int64_t> find(std::string_view symbol) const;
  // Of its first register.
  [[nodiscard]] std::optional<int64_t> number_of(const Register& operand) const;

  std::unordered_map<std::string, std::optional<int64_t>, TextHash, std::equal_to<>> values;

 private:
  const Symbols* outer_;
};

// The buffer, flat, global and scalar memory modifiers. The LDS ones begin with `offset` too.
struct MemoryModifiers : Value {
  PyObject *offset, *offen, *glc, *slc, *dlc, *nt, *lds, *is_store, *scope, *th, *nv;
};

struct PackedModifiers : Value {
  PyObject *op_sel, *op_sel_hi, *byte_sel;
};

struct MemoryTokens : Value {
  PyObject* tokens;
};

// " scope:SCOPE_DEV", or nothing for SCOPE_NONE.
void print_scope(Printer& printer, PyObject* scope);
// The word that makes an atomic return the old value, unless its modifiers print it.
void print_returning(Printer& printer, const MemoryModifiers* given);

}  // namespace wavesmith::rocisa
