// MFMAInstruction, MXMFMAInstruction and SMFMAInstruction, whose names are built from their types and shape.
#include <fmt/core.h>

#include <algorithm>

#include "rocisa/instruction.hpp"
#include "rocisa/package.hpp"

namespace wavesmith::rocisa {
namespace {

using namespace nb::literals;

// The slots after the operands and the modifiers.
struct Settings {
  PyObject *input, *result, *variant, *is_1k, *negated, *reuse_a, *reuse_b, *scale_a, *scale_b, *block;
};

// In the order of their codes in cbsz, blgp and matrix_a_fmt.
constexpr std::array<std::string_view, 5> kFormats{"FP8", "BF8", "FP6", "BF6", "FP4"};
constexpr int kFp4 = 4;

// An InstType. Those of eight bits and fewer name a format for A and one for B.
struct Type {
  explicit Type(PyObject* member) : word(member_name(member).substr(5)) {
    std::string_view rest = word;
    a = format_of(take(rest, "_"));
    b = rest.empty() ? a : format_of(rest);
    if (word == "B8" || b < 0) a = -1;
    std::transform(word.begin(), word.end(), word.begin(), [](unsigned char letter) { return std::tolower(letter); });
  }

  static int format_of(std::string_view name) {
    static constexpr std::pair<std::string_view, int> kCodes[] = {{"F8", 0},  {"BF8", 1}, {"B8", 1}, {"F6", 2},
                                                                  {"BF6", 3}, {"B6", 3},  {"F4", 4}};
    const auto* found = std::find_if(kCodes, std::end(kCodes), [&](const auto& code) { return code.first == name; });
    return found != std::end(kCodes) ? found->second : -1;
  }
  [[nodiscard]] bool is_narrow() const { return a >= 0; }
  [[nodiscard]] bool is_byte() const { return is_narrow() && a <= 1 && b <= 1; }

  std::string word;
  int a;
  int b;
};

// Reading a member's name costs more than printing an instruction. There are few, and they are kept alive.
const Type& type_of(PyObject* member) {
  static std::unordered_map<PyObject*, Type> known;
  const auto [entry, is_new] = known.try_emplace(member, member);
  if (is_new) Py_INCREF(member);
  return entry->second;
}

class MatrixText {
 public:
  MatrixText(Printer& printer, Statement& self)
      : printer_(printer),
        self_(self),
        given_(*reinterpret_cast<Settings*>(self.modifiers().data() + self.modifiers().size())),
        input_(type_of(given_.input)),
        shape_(numbers(given_.variant)),
        is_wmma_(!(self.style() == Style::SparseMatrix ? printer.facts.has_smfma : printer.facts.has_mfma)) {
    if (shape_.size() != 4 && (shape_.size() != 3 || self.style() == Style::SparseMatrix)) {
      throw std::runtime_error("a matrix instruction's variant must be [M, N, K, blocks]");
    }
    shape_.resize(4, 1);
    word_ = input_word();
  }

  void print() {
    const bool is_forced =
        self_.style() == Style::Matrix && is_wmma_ && word_.ends_with("f4") && thread_state().force_scaled_wmma;
    const bool is_scaled = self_.style() == Style::ScaledMatrix || is_forced;
    Line line(printer_, self_);
    print_name(is_scaled);
    line.operands(self_.operands());
    if (is_forced) printer_ << ", 0, 0";
    const size_t operands_end = printer_.size();
    line.modifiers();
    // WMMA has no op_sel, and writers pass the same arguments for every chip.
    if (is_wmma_ && !self_.modifiers().empty() && self_.modifiers()[0] != nullptr) printer_.truncate(operands_end);
    if (flag(given_.negated)) printer_ << (printer_.facts["HasWMMA_V1"] != 0 ? " neg_lo:[1,1,1]" : " neg_lo:[1,1]");
    if (word_ == "f8f6f4" && input_.is_narrow()) print_formats();
    if (is_wmma_ && self_.style() == Style::ScaledMatrix) {
      print_scale_format('a', given_.scale_a);
      print_scale_format('b', given_.scale_b);
    }
    if (flag(given_.reuse_a)) printer_ << " matrix_a_reuse";
    if (flag(given_.reuse_b)) printer_ << " matrix_b_reuse";
    line.end();
  }

 private:
  [[nodiscard]] std::string input_word() const {
    const bool is_large = shape_[0] >= 32 || shape_[1] >= 32;
    if (self_.style() == Style::ScaledMatrix) return is_wmma_ && is_large ? "f4" : "f8f6f4";
    if (!input_.is_narrow()) return input_.word == "u8" || (is_wmma_ && input_.word == "i8") ? "iu8" : input_.word;
    const int64_t mixed_from = printer_.facts["HasWMMA_V3"] != 0 ? 128 : 64;
    if (input_.is_byte() && (shape_[2] < mixed_from || self_.style() == Style::SparseMatrix)) {
      return fmt::format("{}_{}", input_.a == 0 ? "fp8" : "bf8", input_.b == 0 ? "fp8" : "bf8");
    }
    return is_wmma_ && is_large && input_.a == kFp4 && input_.b == kFp4 ? "f4" : "f8f6f4";
  }

  void print_name(bool is_scaled) {
    const bool is_sparse = self_.style() == Style::SparseMatrix;
    const bool counts_blocks = is_sparse || (printer_.facts.names_blocks && !flag(given_.is_1k));
    printer_ << listed_mnemonic(self_, is_wmma_ ? 1 : 0);
    if (is_scaled) printer_ << (is_wmma_ && number(given_.block) == 16 ? "_scale16" : "_scale");
    printer_ << '_' << type_of(given_.result).word << '_' << shape_[0] << 'x' << shape_[1] << 'x' << shape_[2];
    if (counts_blocks || is_wmma_ || is_scaled) printer_ << '_';
    if (counts_blocks && shape_[3] > 1) printer_ << shape_[3] << (is_sparse ? "ub_" : "b_");
    printer_ << word_ << (flag(given_.is_1k) && !is_sparse ? "_1k" : "");
  }

  void print_formats() {
    if (is_wmma_) {
      printer_ << " matrix_a_fmt:MATRIX_FMT_" << kFormats[input_.a] << " matrix_b_fmt:MATRIX_FMT_"
               << kFormats[input_.b];
    } else {
      printer_ << " cbsz:" << input_.a << " blgp:" << input_.b;
    }
  }

  void print_scale_format(char side, PyObject* member) {
    const std::string_view word = type_of(member).word;
    if (word == "e5m3" || word == "f8") printer_ << " matrix_" << side << "_scale_fmt:" << (word == "f8" ? 2 : 1);
  }

  Printer& printer_;
  Statement& self_;
  const Settings& given_;
  const Type& input_;
  std::vector<int64_t> shape_;
  bool is_wmma_;
  std::string word_;
};

enum class Input : uint8_t { Wide, Xf32, Half, Int8, Float8, Narrower };

// The quad-cycles between two matrix instructions, and those for which one blocks issue.
std::pair<int64_t, int> latencies(Input input, int64_t rows, int64_t blocks, bool is_sparse) {
  const bool has_mixed_formats = capability("HasMFMA_f8f6f4") != 0;
  const bool is_quick = capability("HasMFMA_explictB") != 0 && blocks == 1 && input >= Input::Half &&
                        !(has_mixed_formats && input == Input::Half);
  const bool takes_a_quarter =
      (is_quick || is_sparse || input == Input::Xf32) && !(has_mixed_formats && input == Input::Float8);
  return {rows / (takes_a_quarter ? 4 : 2), is_quick ? 1 : 2};
}

Input input_of_data_type(const std::string& name) {
  if (name == "XFloat32") return Input::Xf32;
  if (name == "Half" || name == "BFloat16") return Input::Half;
  if (name == "Int8") return Input::Int8;
  if (name.contains("Float8")) return Input::Float8;
  return name.ends_with("Float6") || name == "Float4" ? Input::Narrower : Input::Wide;
}

Input input_of(const Type& type) {
  if (type.is_narrow())
    return std::min(type.a, type.b) <= 1 || (type.a == kFp4) != (type.b == kFp4) ? Input::Float8 : Input::Narrower;
  if (type.word == "xf32") return Input::Xf32;
  if (type.word.ends_with("f16")) return Input::Half;
  return type.word == "i8" || type.word == "u8" ? Input::Int8 : Input::Wide;
}

}  // namespace

void print_matrix(Printer& printer, Record* record) { MatrixText(printer, *static_cast<Statement*>(record)).print(); }

int64_t issue_latency(Statement& statement) {
  if (statement.style() < Style::Matrix) return std::max<int>(class_of(&statement).row->issue_latency, 1);
  const auto& given = *reinterpret_cast<Settings*>(statement.modifiers().data() + statement.modifiers().size());
  const std::vector<int64_t> shape = numbers(given.variant);
  return latencies(input_of(type_of(given.input)), shape.at(0), shape.size() > 3 ? shape[3] : 1,
                   statement.style() == Style::SparseMatrix)
      .first;
}

void bind_matrices() {
  for (const bool is_sparse : {false, true}) {
    submodule("instruction")
        .def(
            is_sparse ? "getSMFMAIssueLatency" : "getMFMAIssueLatency",
            [is_sparse](nb::handle type, int rows, int blocks) {
              const auto [between, blocked] =
                  latencies(input_of_data_type(member_name(type.ptr())), rows, blocks, is_sparse);
              return nb::make_tuple(between, blocked);
            },
            "dataType"_a, "miM"_a, "miB"_a,
            "The quad-cycles between two such instructions, and those for which one blocks issue.");
  }
}

}  // namespace wavesmith::rocisa
