#include "rocisa/printer.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "wavesmith/limits.hpp"

namespace wavesmith::rocisa {
namespace {

constexpr size_t kCommentColumn = 50;

void print_float(Printer& printer, double value) {
  if (!std::isfinite(value)) throw nb::value_error("an operand cannot be infinite or NaN; give its bits instead");
  const std::string text = fmt::format("{:.17g}", value);
  printer << text << (text.find_first_of(".e") == std::string::npos ? ".0" : "");
}

}  // namespace

Printer::Buffer Printer::spare_buffer;

Printer::Printer(Target chosen, bool is_for_parser)
    : target(chosen),
      facts(facts_of(chosen.chip)),
      for_parser(is_for_parser),
      with_comments(!thread_state().without_comments),
      buffer_(std::exchange(spare_buffer, {})) {
  if (buffer_.size == 0) grow(256);
}

Printer::~Printer() { spare_buffer = std::move(buffer_); }

void Printer::grow(size_t bytes) {
  const size_t used = size();
  if (used + bytes > limits::kFileBytes)
    throw std::runtime_error(fmt::format("the text is longer than {} bytes", limits::kFileBytes));
  const size_t larger = std::min(2 * (used + bytes), limits::kFileBytes);
  char* old = buffer_.start.release();
  char* moved = static_cast<char*>(std::realloc(old, larger));
  buffer_.start.reset(moved != nullptr ? moved : old);
  if (moved == nullptr) throw std::bad_alloc();
  buffer_.size = larger;
  truncate(used);
  end_ = moved + larger;
}

Printer& Printer::operator<<(int64_t value) {
  constexpr size_t kLongest = 20;
  if (value >= 0 && value < 10) return *this << static_cast<char>('0' + value);
  char* start = room(kLongest);
  at_ = std::to_chars(start, start + kLongest, value).ptr;
  return *this;
}

void Printer::print(PyObject* object) {
  const PyTypeObject* type = Py_TYPE(object);
  if (type->tp_dealloc == destroy) {
    reinterpret_cast<const Class*>(type)->print(*this, as<Record>(object));
  } else if (type == &PyUnicode_Type) {
    *this << view(object);
  } else {
    print_other(object);
  }
}

void Printer::print_other(PyObject* object) {
  int overflow = 1;
  const int64_t value = PyLong_Check(object) ? PyLong_AsLongLongAndOverflow(object, &overflow) : 0;
  const nb::object held = nb::borrow(object);
  if (overflow == 0) {
    *this << value;
  } else if (PyFloat_Check(object)) {
    print_float(*this, PyFloat_AS_DOUBLE(object));
  } else if (Py_TYPE(object)->tp_str == print_to_str) {
    class_of(object).print(*this, as<Record>(object));
  } else {
    *this << view(nb::str(held).ptr());
  }
}

void Printer::print_children(Branch& branch, std::string_view indent) {
  check_depth(depth_++);
  std::string outer;
  if (places != nullptr) {
    outer = places->back().path;
    const std::string_view name = view(branch.name);
    places->push_back({size(), fmt::format("{}{}{}", outer, outer.empty() || name.empty() ? "" : "/", name)});
  }
  branch.each([&](Item* child) {
    if (!indent.empty()) *this << indent;
    print(child);
  });
  if (places != nullptr) places->push_back({size(), std::move(outer)});
  --depth_;
}

void Printer::print_list(PyObject* list) {
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(list); ++i) {
    *this << (i == 0 ? '[' : ',') << number(PyTuple_GET_ITEM(list, i));
  }
  *this << ']';
}

void Printer::end_line(size_t start, std::string_view comment) {
  if (!comment.empty()) {
    const size_t padding = kCommentColumn - std::min(size() - start, kCommentColumn);
    at_ = static_cast<char*>(std::memset(room(kCommentColumn), ' ', kCommentColumn)) + padding;
    *this << " // ";
    print_comment(comment);
  }
  *this << '\n';
}

void Printer::print_comment(std::string_view comment) {
  constexpr size_t kNowhere = std::string_view::npos;
  for (size_t end = 0; (end = std::min(comment.find('\n'), comment.find('\r'))) != kNowhere;) {
    const size_t next = comment.find_first_not_of("\r\n \t", end);
    if (next == kNowhere) break;
    *this << comment.substr(0, next) << (comment.substr(next).starts_with("//") ? "" : "// ");
    comment.remove_prefix(next);
  }
  *this << comment;
}

PyObject* print_to_str(PyObject* self) {
  return guarded([&] {
    const ThreadState& state = thread_state();
    Printer printer(state.target, false);
    std::optional<Banks> banks;
    if (printer.facts.has_banks) printer.banks = &banks.emplace(state);
    do {
      printer.truncate(0);
      class_of(self).print(printer, as<Record>(self));
    } while (banks && banks->start_again());
    if (banks) banks->finish(printer, (class_of(self).nature & kIsModule) != 0);
    return to_str(printer.text());
  });
}

}  // namespace wavesmith::rocisa
