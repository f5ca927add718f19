#include "wavesmith/error.hpp"

#include <algorithm>
#include <span>
#include <string_view>

namespace wavesmith {
namespace {

std::string joined(const std::vector<Diagnostic>& diagnostics) {
  std::string text;
  for (const Diagnostic& diagnostic : diagnostics) diagnostic.append_to(text += text.empty() ? "" : "\n");
  return text;
}

bool continues_character(char byte) { return (byte & 0xc0) == 0x80; }

// A message quotes its input, which must not steer the terminal.
void make_printable(std::span<char> text) {
  for (char& c : text) {
    const auto byte = static_cast<unsigned char>(c);
    c = (byte < ' ' && byte != '\t' && byte != '\n') || byte == 0x7f ? '?' : c;
  }
}

}  // namespace

std::string Diagnostic::text(std::string_view severity) const {
  std::string text;
  append_to(text, severity);
  return text;
}

void Diagnostic::append_to(std::string& text, std::string_view severity, std::string_view tag) const {
  const size_t start = text.size();
  text += file;
  if (line != 0) (text += ':') += std::to_string(line);
  if (line != 0 && column != 0) (text += ':') += std::to_string(column);
  text.append(text.size() == start ? "" : ": ").append(severity).append(": ").append(message);
  if (!tag.empty()) text.append(" [").append(tag) += ']';
  if (!source_line.empty()) (text += '\n') += source_line;
  if (!source_line.empty() && column != 0) {
    text += '\n';
    for (const char c : std::string_view(source_line).substr(0, column - 1 - columns_cut)) {
      if (!continues_character(c)) text += c == '\t' ? c : ' ';
    }
    text += '^';
  }
  make_printable(std::span(text).subspan(start));
}

Error::Error(const std::string& message) : std::runtime_error(message), diagnostics_{{message}} {}

Error::Error(std::vector<Diagnostic> diagnostics)
    : std::runtime_error(joined(diagnostics)), diagnostics_(std::move(diagnostics)) {}

std::string Error::text() const { return joined(diagnostics_); }

}  // namespace wavesmith
