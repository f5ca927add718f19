// What a Program keeps beside its code.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

#include "object/descriptor.hpp"
#include "program/arena.hpp"
#include "program/symbols.hpp"
#include "syntax/reader_state.hpp"
#include "wavesmith/code_object.hpp"

namespace wavesmith {

// A file, or one expansion of a macro. With no text, it only names where added instructions came from.
struct Source {
  std::string_view name;
  std::string_view text = {};
  std::string_view macro = {};
  uint32_t caller = 0;
  uint32_t caller_line = 0;
};

// One statement as it was written. Its three parts follow each other in memory.
struct StoredNote {
  const char* spelling = "";
  uint32_t before_size = 0;  // whole lines of comments, then the indentation
  uint32_t spelling_size = 0;
  uint32_t after_size = 0;  // blanks and a comment
  uint32_t source = 0;
  uint32_t line = 0;
  uint32_t tokens = 0;       // an index into ProgramData::token_lists
  uint64_t fingerprint = 0;  // of the instruction that it spells; 0 until one is added with it

  [[nodiscard]] std::string_view before() const { return {spelling - before_size, before_size}; }
  [[nodiscard]] std::string_view spelled() const { return {spelling, spelling_size}; }
  [[nodiscard]] std::string_view after() const { return {spelling + spelling_size, after_size}; }
};

namespace directive {

struct Assignment {
  SymbolId symbol;
};
struct Size {
  SymbolId symbol;
  Operand size;
};
struct Section {
  uint32_t index;
};
struct Align {
  uint32_t bytes;
  uint32_t most_skipped;
  std::optional<int64_t> fill;
  uint8_t width;
};
struct Origin {
  Operand offset;
  uint8_t fill;
};
struct Fill {
  Operand count;
  int64_t value;
  uint8_t width;
};
struct Values {
  std::vector<Operand> values;
  uint8_t width;
};
struct Bytes {
  std::string_view bytes;
};
// Room in another section: zeros under a name, or a note's bytes.
struct Elsewhere {
  uint32_t section;
  uint32_t alignment;
  SymbolId symbol;
  uint32_t zeros;
  std::string_view bytes;
};
struct Descriptor {
  uint32_t kernel;
};

}  // namespace directive

using Directive = std::variant<std::monostate, directive::Assignment, directive::Size, directive::Elsewhere,
                               directive::Section, directive::Align, directive::Origin, directive::Fill,
                               directive::Values, directive::Bytes, directive::Descriptor>;
// Up to this alternative, a directive puts nothing where it stands.
constexpr size_t kLastDeclaration = 3;

// One .amdhsa_kernel block.
struct KernelSource {
  struct Field {
    const DescriptorField* field;
    Operand value;
    uint32_t note;
  };

  SymbolId entry = 0;
  SymbolId descriptor = 0;
  uint32_t note = 0;
  std::vector<Field> fields = {};
};

struct SectionSource {
  std::string_view name;
  uint32_t type = 0;
  uint64_t flags = 0;
  uint64_t entry_size = 0;
};

// A symbolic spelling holds only between the same two assignments, so their count is part of it.
uint64_t fingerprint(const Instruction& instruction, uint32_t assignments);

struct ProgramData {
  std::string origin;  // the file that was parsed
  Arena arena;
  Symbols symbols;
  std::vector<Source> sources{1};
  std::vector<StoredNote> notes{1};
  std::map<std::vector<MemoryToken>, uint32_t> token_list_numbers;
  std::vector<std::span<const MemoryToken>> token_lists{1};  // each different one once, as the map's keys hold them
  // Comments that belong to no entry go before the next one, by its note.
  std::unordered_map<uint32_t, std::string> preambles;
  std::string pending_comments;
  uint32_t assignments = 0;

  std::vector<Directive> directives{1};
  std::vector<SectionSource> sections;
  std::vector<KernelSource> kernels;
  std::unordered_map<std::string, uint32_t> workgroup_sizes;  // by the descriptor's name
  Setting xnack = Setting::Unsupported;
  Setting sramecc = Setting::Unsupported;
  unsigned version = 0;
  unsigned metadata_version = 0;

  ReaderState reader;

  void set_chip(const Chip& chip);
  // Throws Error if a condition or a kernel is still open.
  void require_complete() const;
  uint32_t store(const StoredNote& note);
  // Gives an entry that is being appended the comments that wait for it, and binds its spelling to it.
  void attach(Instruction& entry) {
    if (!pending_comments.empty()) attach_comments(entry);
    StoredNote& note = notes[entry.note];
    if (note.spelling_size != 0 && note.fingerprint == 0) note.fingerprint = fingerprint(entry, assignments);
  }
  void attach_comments(Instruction& entry);
  [[nodiscard]] Diagnostic diagnose(const StoredNote& note, const char* where, std::string message) const;
  [[nodiscard]] Diagnostic diagnose(uint32_t note, std::string message) const {
    return diagnose(notes[note], notes[note].spelling, std::move(message));
  }
};

std::string_view trimmed(std::string_view text);

}  // namespace wavesmith
