// Turns a tree into text.
#pragma once

#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

#include "rocisa/item.hpp"
#include "rocisa/state.hpp"

namespace wavesmith::rocisa {

struct Statement;

// Follows the register bank through one top-level text, on chips with more than 256 VGPRs. The text leaves the bank as
// it found it wherever control leaves it, so texts can be joined.
class Banks {
 public:
  explicit Banks(const ThreadState& state) : symbols(&state.symbols), start_(state.bank), now_(state.bank) {}

  void before(Printer& printer, Statement& statement);
  void at_label(std::string name);
  void set_by_author(int value);
  // Ahead of code that we cannot see into.
  void go_home(Printer& printer);
  // At the end of a module, a bank that its author set is set back too.
  void finish(Printer& printer, bool is_module);
  // A macro's body runs where it is called, in the home bank.
  int enter_macro() { return std::exchange(now_, home()); }
  void leave_macro(Printer& printer, int outside);
  // True once, if the bank was changed: the text is then printed again, with all its labels known.
  bool start_again();

  Symbols symbols;

 private:
  static constexpr int kAfterLabel = -1;
  static constexpr int kUnknown = -2;

  [[nodiscard]] int home() const { return std::max(start_, 0); }
  void change(Printer& printer, int value);

  int start_;
  int now_;
  bool by_author_ = false;
  bool left_home_ = false;
  bool second_time_ = false;
  std::unordered_set<std::string> labels_;
};

class Printer {
 public:
  // `for_parser` text carries memory tokens, and leaves register banks to the runtime.
  Printer(Target chosen, bool is_for_parser);
  Printer(const Printer&) = delete;
  Printer& operator=(const Printer&) = delete;
  ~Printer();

  Printer& operator<<(std::string_view text) {
    copy(room(text.size()), text);
    return *this;
  }
  Printer& operator<<(char letter) {
    *room(1) = letter;
    return *this;
  }
  Printer& operator<<(int64_t value);
  Printer& operator<<(int value) { return *this << int64_t{value}; }
  // A record, or an operand of any kind.
  void print(PyObject* object);
  void print(Record* record) { print(&record->head); }
  void print_children(Branch& branch, std::string_view indent = {});
  void print_list(PyObject* list);

  // Pads the line that began at `start`, and adds the comment and the newline.
  void end_line(size_t start, std::string_view comment);
  // Keeps every line of it a comment.
  void print_comment(std::string_view comment);

  [[nodiscard]] size_t size() const { return at_ - buffer_.start.get(); }
  [[nodiscard]] std::string_view text() const { return {buffer_.start.get(), size()}; }
  void truncate(size_t size) { at_ = buffer_.start.get() + size; }

  const Target target;
  const ChipFacts& facts;
  const bool for_parser;
  bool with_comments;
  Banks* banks = nullptr;

  // If set, gets the path of modules at each offset where it changes.
  struct Place {
    size_t offset;
    std::string path;
  };
  std::vector<Place>* places = nullptr;

 private:
  // Most pieces are a few letters, for which a call of memcpy costs more than the copying.
  static void copy(char* to, std::string_view text) {
    const auto both_ends = [&](size_t bytes) {
      std::memcpy(to, text.data(), bytes);
      std::memcpy(to + text.size() - bytes, text.data() + text.size() - bytes, bytes);
    };
    if (text.size() > 16) {
      std::memcpy(to, text.data(), text.size());
    } else if (text.size() >= 8) {
      both_ends(8);
    } else if (text.size() >= 4) {
      both_ends(4);
    } else if (!text.empty()) {
      to[text.size() / 2] = text[text.size() / 2];
      both_ends(1);
    }
  }
  char* room(size_t bytes) {
    if (bytes > static_cast<size_t>(end_ - at_)) [[unlikely]] {
      grow(bytes);
    }
    return std::exchange(at_, at_ + bytes);
  }
  void grow(size_t bytes);
  void print_other(PyObject* object);

  // From realloc(), which neither clears the spare room nor copies what it can extend.
  struct Buffer {
    std::unique_ptr<char, decltype(&std::free)> start{nullptr, std::free};
    size_t size = 0;
  };
  static Buffer spare_buffer;  // fresh pages cost more than printing does

  Buffer buffer_;
  char* at_ = buffer_.start.get();
  char* end_ = at_ + buffer_.size;
  unsigned depth_ = 0;
};

// Every record's __str__.
PyObject* print_to_str(PyObject* self);

}  // namespace wavesmith::rocisa
