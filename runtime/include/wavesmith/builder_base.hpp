// The hand-written half of the C++ builder. Include <wavesmith/builder.hpp>, which adds a method for each instruction.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "wavesmith/program.hpp"
#include "wavesmith/register_pool.hpp"

namespace wavesmith {

// The kinds of operand that C++ tells apart. Widths, ranges and the rest depend on the chip, and are checked later.
enum OperandClass : unsigned { kVector = 1, kScalar = 2, kConstant = 4, kLabel = 8, kOff = 16 };

template <unsigned Class>
struct Typed {
  Operand operand;
};

// Consecutive registers. `Vector` holds VGPRs or accumulators; `Scalar` holds SGPRs, trap registers or a named one.
template <unsigned Class>
struct Registers : Typed<Class> {
  using Typed<Class>::operand;

  [[nodiscard]] int size() const { return operand.count; }
  [[nodiscard]] Registers slice(int first, int count) const {
    if (first < 0 || count < 1 || first + count > size()) throw Error("a slice lies outside its registers");
    return {{{operand.value + first, operand.kind, operand.flags, static_cast<uint8_t>(count)}}};
  }
  Registers operator[](int index) const { return slice(index, 1); }

  Registers operator-() const { return {{{operand.value, operand.kind, flipped(Operand::kNeg), operand.count}}}; }
  // The hardware takes the absolute value first, so a sign that is already there goes.
  [[nodiscard]] Registers abs() const { return (operand.flags & Operand::kNeg ? -*this : *this).with(Operand::kAbs); }
  [[nodiscard]] Registers sext() const { return with(Operand::kSext); }
  [[nodiscard]] Registers low() const { return with(Operand::kLow); }
  [[nodiscard]] Registers high() const { return with(Operand::kHigh); }

 private:
  [[nodiscard]] Registers with(Operand::Flag flag) const { return {{operand.with(flag)}}; }
  [[nodiscard]] uint8_t flipped(Operand::Flag flag) const { return operand.flags ^ flag; }
};
using Vector = Registers<kVector>;
using Scalar = Registers<kScalar>;
using Constant = Typed<kConstant>;

struct Label : Typed<kLabel> {
  SymbolId symbol;
};

// A parameter that accepts some classes of operand. A C++ number is a constant.
template <unsigned Classes>
struct In : Operand {
  template <unsigned Class>
  constexpr In(const Typed<Class>& given)
    requires((Classes & Class) != 0)
      : Operand(given.operand) {}
  template <std::integral Number>
  constexpr In(Number number)
    requires((Classes & kConstant) != 0)
      : Operand(integer(static_cast<int64_t>(number))) {}
  template <std::floating_point Number>
  constexpr In(Number number)
    requires((Classes & kConstant) != 0)
      : Operand(real(number)) {}
};

struct InstructionModifier : Operand {};

// The last parameter of every instruction: its modifiers, and the place of the call.
struct Modifiers {
  Modifiers(std::initializer_list<InstructionModifier> given = {}, const char* file = __builtin_FILE(),
            uint32_t line = __builtin_LINE())
      : list(given.begin(), given.size()), file(file), line(line) {}

  std::span<const InstructionModifier> list;
  const char* file;
  uint32_t line;
};

// Throws Error for an element that does not fit in `bits`.
InstructionModifier list_modifier(Modifier name, unsigned bits, std::initializer_list<int> elements);

class BuilderBase {
 public:
  // Starts a kernel that is launched with one-dimensional work-groups of `threads`.
  BuilderBase(std::string_view name, Target target, unsigned threads);

  [[nodiscard]] const Target& target() const { return program_.target(); }
  // For directives, and anything else that is easier to write as text.
  Program& program() { return program_; }

  // What the launch leaves in registers.
  static Scalar arguments() { return {{sgpr(0, 2)}}; }
  static Vector thread_id() { return {{vgpr(0)}}; }
  // Copies the work-group's x, y and z, or the first one or two of them, to new registers.
  Scalar group_ids(int dimensions);

  // Each declares the next kernel argument, and gives its offset from arguments().
  unsigned pointer_argument(std::string_view name);
  unsigned value_argument(std::string_view name, unsigned bytes);
  // The address of so many further bytes of LDS.
  unsigned lds(unsigned bytes);

  // The lowest free registers, aligned as instructions need them. The descriptor counts the most that were ever held.
  Vector vgprs(int count = 1);
  Vector accumulators(int count = 1);
  Scalar sgprs(int count = 1);
  void release(const Vector& registers);
  void release(const Scalar& registers);

  // Every call makes a new label, whatever its name.
  Label label(std::string_view name);
  void place(const Label& label);

  // These three change the instruction that was added last.
  BuilderBase& comment(std::string_view text);
  BuilderBase& memory(std::initializer_list<MemoryToken> tokens);
  // Makes it the second half of a dual-issue pair, with the one before it.
  BuilderBase& dual();

  // Any instruction, by a name that is known only at run time.
  BuilderBase& emit(Mnemonic name, std::initializer_list<Operand> operands, const Modifiers& modifiers = {});

  // Adds the descriptor and the metadata, and lowers. Throws Error with every invalid instruction and its call's line.
  Program finish() &&;

 protected:
  // The operands go straight to their places in the program.
  template <std::same_as<Operand>... Each>
  BuilderBase& write(Mnemonic name, const Modifiers& modifiers, Each... operands) {
    [[maybe_unused]] Operand* next = open(name, sizeof...(operands), modifiers);
    ((*next++ = operands), ...);
    program_.admit_last();
    return *this;
  }

 private:
  Operand* open(Mnemonic name, size_t operands, const Modifiers& modifiers);
  unsigned add_argument(std::string_view name, unsigned bytes, std::string_view kind);
  Instruction& last();

  // Instructions from one line of the writer share a note.
  struct CallSite {
    const char* file;
    uint32_t line;
    uint32_t note;
  };

  Program program_;
  std::array<CallSite, 256> call_sites_{};
  std::string name_;
  std::string argument_list_;
  RegisterPool vgprs_, accumulators_, sgprs_;
  unsigned threads_;
  unsigned argument_bytes_ = 0;
  unsigned lds_bytes_ = 0;
  unsigned labels_ = 0;
};

}  // namespace wavesmith
