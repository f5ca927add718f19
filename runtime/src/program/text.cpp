// A Program as text, in its author's words.
#include "program/data.hpp"
#include "program/room.hpp"
#include "syntax/expression.hpp"
#include "wavesmith/print.hpp"

namespace wavesmith {
namespace {

constexpr size_t kCommentColumn = 51;

void print_entry(std::string& out, const Program& program, const Instruction& entry) {
  const Symbols& symbols = program.data().symbols;
  if (entry.is_machine()) {
    print(out, program.target(), entry, [&](std::string& text, uint32_t id) { print_expression(text, symbols, id); });
  } else if (entry.kind == Instruction::Kind::Label) {
    print_symbol_name(out, program.symbol_name(entry.index));
    out += ':';
  } else {
    out += program.data().notes[entry.note].spelled();
  }
}

class Printer {
 public:
  explicit Printer(const Program& program)
      : program_(program), data_(program.data()), uses_(data_.notes.size(), Use::Erased) {
    size_t size = 0;
    for (const Instruction& entry : program.code) {
      const StoredNote& note = data_.notes[entry.note];
      size += note.before_size + std::max<size_t>(note.spelling_size, kCommentColumn) + note.after_size + 1;
      uses_[entry.note] = Use::Waiting;
    }
    uses_[0] = Use::Printed;
    reserve(out_, size);
  }

  std::string text() && {
    for (const Instruction& entry : program_.code) {
      if (uses_[entry.note] == Use::Waiting) print_comments_up_to(entry.note);
      print_line(entry);
    }
    print_comments_up_to(uses_.size());
    out_ += data_.pending_comments;
    return std::move(out_);
  }

 private:
  enum class Use : uint8_t { Erased, Waiting, Printed };

  static size_t indentation_start(std::string_view before) { return before.find_last_not_of(" \t") + 1; }

  // The comments above an erased instruction pass to the statement that followed it.
  void print_comments_up_to(uint32_t last) {
    uint32_t id = last;
    while (uses_[id - 1] == Use::Erased) --id;
    for (; id <= last && id < uses_.size(); ++id) {
      uses_[id] = Use::Printed;
      if (const auto found = data_.preambles.find(id); found != data_.preambles.end()) out_ += found->second;
      const std::string_view before = data_.notes[id].before();
      out_ += before.substr(0, indentation_start(before));
      if (id != last && !out_.empty() && out_.back() != '\n') out_ += '\n';
    }
  }

  void print_line(const Instruction& entry) {
    const StoredNote& note = data_.notes[entry.note];
    const bool was_read = !data_.sources[note.source].text.empty();
    const std::string_view own_indentation = note.before().substr(indentation_start(note.before()));
    if (was_read && entry.is_machine()) indentation_ = own_indentation;
    const size_t start = out_.size();
    out_ += entry.is_machine() ? indentation_ : own_indentation;

    const bool current = note.fingerprint == 0 || note.fingerprint == fingerprint(entry, assignments_);
    const bool as_written = entry.is_machine() && note.spelling_size != 0 && current;
    if (as_written) {
      out_ += note.spelled();
    } else {
      print_entry(out_, program_, entry);
    }
    if (was_read && (as_written || !entry.is_machine())) {
      out_ += note.after();
    } else if (note.after_size != 0) {
      out_.resize(std::max(out_.size() + 1, start + kCommentColumn), ' ');
      out_ += trimmed(note.after());
    }
    out_ += '\n';
    if (entry.kind == Instruction::Kind::Directive) {
      assignments_ += std::holds_alternative<directive::Assignment>(data_.directives[entry.index]) ? 1 : 0;
    }
  }

  const Program& program_;
  const ProgramData& data_;
  std::vector<Use> uses_;
  std::string out_;
  std::string_view indentation_;
  uint32_t assignments_ = 0;
};

}  // namespace

std::string Program::print(const Instruction& instruction) const {
  std::string text;
  print_entry(text, *this, instruction);
  return text;
}

std::string Program::text() const { return Printer(*this).text(); }

}  // namespace wavesmith
