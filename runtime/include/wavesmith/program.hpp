// The one IR: a flat array of instructions, labels and directives, with what the author wrote beside it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "wavesmith/error.hpp"
#include "wavesmith/instruction.hpp"

namespace wavesmith {

using SymbolId = uint32_t;
using ExpressionId = uint32_t;

// Names one buffer. Accesses with different tokens are trusted not to overlap.
// In text, tokens stand in the instruction's comment: `mem(0)`, `mem(1, 2@1)`.
struct MemoryToken {
  int32_t id = 0;
  uint16_t distance = 0;  // the buffer had this name so many trips ago
  friend bool operator==(const MemoryToken&, const MemoryToken&) = default;
  friend bool operator<(MemoryToken a, MemoryToken b) { return a.id != b.id ? a.id < b.id : a.distance < b.distance; }
};

// What the author wrote. A pass that changes or replaces an instruction just keeps its Instruction::note: the spelling
// is printed only while the instruction is the one that was added with it.
struct Note {
  std::string_view spelling = {};  // when empty, the instruction is printed from its operands
  std::string_view comment = {};
  std::span<const MemoryToken> tokens = {};
  uint32_t line = 0;
  std::string_view origin = {};  // the file; with no line, any words that say where it came from
};

enum class DirectiveKind : uint8_t {
  Declaration,  // it puts nothing where it stands: .set, .globl, .size, metadata
  Section,      // what follows is not contiguous with what came before
  Alignment,
  Data,
};

// What a descriptor and the metadata say of one kernel.
struct Kernel {
  std::string_view name;
  SymbolId entry = 0;
  uint32_t note = 0;  // of its .amdhsa_kernel line
  uint32_t next_free_vgpr = 0;
  uint32_t next_free_sgpr = 0;
  uint32_t accum_offset = 0;  // 0 where the chip has none
  uint32_t lds_bytes = 0;
  uint32_t scratch_bytes = 0;
  uint32_t kernarg_preload_length = 0;
  uint32_t max_workgroup_size = 0;  // 0 if the metadata does not say
};

// A feature of the target, as in gfx942:xnack-.
enum class Setting : uint8_t { Unsupported, Any, Off, On };

struct Insertion {
  uint32_t before = 0;  // an index into Program::code, or its size
  Instruction instruction;
};

struct ProgramData;

// A copy has its own `code`, and shares the notes and symbols.
class Program {
 public:
  explicit Program(Target target);

  [[nodiscard]] const Target& target() const { return target_; }
  [[nodiscard]] Setting xnack() const;

  // Passes edit this directly. Every machine instruction in it is resolved.
  std::vector<Instruction> code;

  // Resolves and appends.
  Instruction& add(Instruction instruction);
  // The same for an entry that was made in place, at the end of `code`.
  Instruction& admit_last();
  // Throws Error if the symbol is defined already.
  void add_label(SymbolId symbol, uint32_t note = 0);
  // A comment on lines of its own, before the next entry.
  void add_comment(std::string_view comment);
  // Appends assembly text. Symbols, macros, the section and open .if blocks carry on from one call to the next.
  void append(std::string text, std::string_view origin = "<text>");
  // Whether an open .if is false here, so that the caller should add nothing but text.
  [[nodiscard]] bool skipping() const;

  // One linear pass. `erased` is empty or as long as `code`. Insertions are resolved, and keep their order.
  void edit(const std::vector<bool>& erased, std::vector<Insertion> insertions);

  // Copies what the note's views refer to, and gives the number for Instruction::note.
  uint32_t add_note(const Note& note);
  [[nodiscard]] Note note(const Instruction& instruction) const;

  SymbolId symbol(std::string_view name);
  [[nodiscard]] size_t symbol_count() const;
  [[nodiscard]] std::string_view symbol_name(SymbolId symbol) const;
  // Whether .type calls it a function, or a descriptor a kernel.
  [[nodiscard]] bool is_function(SymbolId symbol) const;
  // The integer that .set has last given to a name.
  [[nodiscard]] std::optional<int64_t> value_of(std::string_view name) const;
  // An operand that stands for a label's address.
  Operand reference(SymbolId symbol);
  // An Integer, Float or Expression operand, with the symbols as they stand at the end of the code. Throws Error.
  Operand evaluate(std::string_view expression);
  // The labels that an Expression operand mentions, in order: one for a branch's target.
  [[nodiscard]] std::vector<SymbolId> symbols_in(const Operand& operand) const;
  // Whether an Expression operand is a label's address and nothing more: not `label+4`, and not `.+8`.
  [[nodiscard]] bool is_label(const Operand& operand) const;

  [[nodiscard]] DirectiveKind directive_kind(const Instruction& directive) const;
  // Throws Error for a faulty descriptor.
  [[nodiscard]] std::vector<Kernel> kernels() const;

  // A message about an instruction, at its source place. `operand` moves the caret.
  [[nodiscard]] Diagnostic diagnose(const Instruction& instruction, std::string message, int operand = -1) const;

  // One entry from its operands, with no comment.
  [[nodiscard]] std::string print(const Instruction& instruction) const;
  // Macros, repeats, conditions and includes come out expanded.
  [[nodiscard]] std::string text() const;
  // The bytes of the .text section. Throws Error if they depend on a symbol that lies elsewhere.
  [[nodiscard]] std::vector<std::byte> machine_code() const;
  // A loadable code object; <wavesmith/code_object.hpp> has the other kinds.
  [[nodiscard]] std::vector<std::byte> code_object() const;

  // For the runtime's own stages.
  [[nodiscard]] ProgramData& data() { return *data_; }
  [[nodiscard]] const ProgramData& data() const { return *data_; }

 private:
  friend class Reader;

  Target target_;
  std::shared_ptr<ProgramData> data_;
};

struct ParseOptions {
  std::string chip = {};  // such as gfx942 or gfx942:xnack-; when empty, from .amdgcn_target
  unsigned wave = 0;      // when 0, from the descriptor, or else the chip's default
  std::string file = "<text>";
  unsigned code_object_version = 0;  // for text that has no .amdhsa_code_object_version
  std::vector<std::string> include_folders = {};
  std::vector<std::string> defines = {};  // NAME=VALUE, or NAME for 1
  bool reads_files = true;                // when false, .include and .incbin are errors
};

// Takes text literally, and lowers nothing. Throws Error for what cannot be read; operands are judged by encode().
Program parse(std::string text, const ParseOptions& options = {});

}  // namespace wavesmith
