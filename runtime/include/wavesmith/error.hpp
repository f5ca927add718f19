// Faults in the input.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace wavesmith {

// One message, with the place that it is about. Line 0 is no place.
struct Diagnostic {
  std::string message;
  std::string file = {};
  unsigned line = 0;
  unsigned column = 0;
  std::string source_line = {};
  unsigned columns_cut = 0;  // from the start of a very long source line

  // `file:line:column: error: message`, then the line and a caret, with no last newline.
  [[nodiscard]] std::string text(std::string_view severity = "error") const;
  // The same, with any `tag` in brackets after the message.
  void append_to(std::string& text, std::string_view severity = "error", std::string_view tag = {}) const;
};

// Every fault in the input. what() reads `file:line:column: error: ...`, with the line and a caret, for each one.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message);
  explicit Error(std::vector<Diagnostic> diagnostics);

  [[nodiscard]] const std::vector<Diagnostic>& diagnostics() const { return diagnostics_; }
  // Like what(), but a bare message also says `error:`.
  [[nodiscard]] std::string text() const;

 private:
  std::vector<Diagnostic> diagnostics_;
};

}  // namespace wavesmith
