// Branches beyond the reach of a 16-bit offset, and branches on a typed zero.
#include <fmt/core.h>

#include <array>
#include <stdexcept>

#include "writer/code.hpp"

namespace wavesmith::rocisa::helpers {
namespace {

using nb::handle;
using std::string;

string name_of_label(handle label) { return nb::cast<string>(label.attr("getLabelName")()); }

// An aligned pair for the program counter, and one register for the distance.
struct Scratch {
  Register pc;
  Register distance;

  static Scratch apart(handle pair, handle single) {
    return {Register::scratch("sgpr", "pcPair", pair, 2), Register::scratch("sgpr", "offSgpr", single, 1)};
  }
  static Scratch within(handle run) {
    const auto all = Register::scratch("sgpr", "tmpSgprRes", run, 3);
    return all.offset() % 2 == 0 ? Scratch{all.part(0, 2), all[2]} : Scratch{all.part(1, 2), all[0]};
  }
};

void measure(Code& code, const Scratch& scratch, const string& target) {
  code.set("SGetPCB64", {scratch.pc}, "addr of next instr");
  code.set("SAddI32", {scratch.distance, target, 4}, "target branch offset");
}

void go_forward(Code& code, const Scratch& scratch) {
  code.set("SAddU32", {scratch.pc[0], scratch.pc[0], scratch.distance}, "add target branch offset");
  code.set("SAddCU32", {scratch.pc[1], scratch.pc[1], 0}, "add high and carry");
}

void go_back(Code& code, const Scratch& scratch) {
  code.set("SAbsI32", {scratch.distance, scratch.distance}, "abs offset");
  code.set("SSubU32", {scratch.pc[0], scratch.pc[0], scratch.distance}, "sub target branch offset");
  code.set("SSubBU32", {scratch.pc[1], scratch.pc[1], 0}, "sub high and carry");
}

nb::object forward_address(const Scratch& scratch, const string& target) {
  Code code("SGetPositivePCOffset " + target);
  measure(code, scratch, target);
  go_forward(code, scratch);
  return code.done();
}

// `direction` is positive or negative if the label is known to lie ahead or behind.
nb::object long_branch(handle label, const Scratch& scratch, int direction, const string& forward,
                       const string& comment) {
  const string target = name_of_label(label);
  Code code(fmt::format("SLongBranch{} {}", direction == 0 ? "" : direction > 0 ? "Positive" : "Negative", target));
  const auto jump = [&] { code.use("SSetPCB64", {scratch.pc}, "branch to " + target); };
  if (!comment.empty()) code.note("addComment", comment);
  if (direction > 0) {
    code.add(forward_address(scratch, target));
  } else if (direction < 0) {
    measure(code, scratch, target);
    go_back(code, scratch);
  } else {
    const nb::object ahead = make("Label", {forward, ""});
    measure(code, scratch, target);
    code.use("SCmpGeI32", {scratch.distance, 0}, "check positive or negative");
    code.use("SCBranchSCC1", {name_of_label(ahead)}, "jump when positive");
    go_back(code, scratch);
    jump();
    code.add(ahead);
    go_forward(code, scratch);
  }
  jump();
  return code.done();
}

struct Condition {
  const char* function;
  std::string_view opposite;
  const char* comment;
};
constexpr std::array<Condition, 3> kConditions{{{"SCLongBranchScc0", "SCBranchSCC1", "Only branch on scc0"},
                                                {"SCLongBranchScc1", "SCBranchSCC0", "Only branch on scc1"},
                                                {"SCLongBranchVccnz", "SCBranchVCCZ", "Only branch on vccz"}}};

// How a value of some type, or each part of a complex one, is compared with zero.
struct ZeroTest {
  std::string_view types;
  std::string_view compare;
  int registers;
  const char* zero;
  bool complex = false;

  [[nodiscard]] bool is_scalar() const { return compare.starts_with('S'); }
};
constexpr std::array<ZeroTest, 6> kZeroTests{{{" Int32 ", "SCmpEQU32", 1, "0"},
                                              {" Int64 ", "SCmpEQU64", 2, "0"},
                                              {" Float Half BFloat16 ", "VCmpEQF32", 1, "0.0f"},
                                              {" Double ", "VCmpEQF64", 2, "0.0"},
                                              {" ComplexFloat ", "VCmpEQF32", 1, "0.0f", true},
                                              {" ComplexDouble ", "VCmpEQF64", 2, "0.0", true}}};

class ZeroBranch {
 public:
  ZeroBranch(const char* function, const string& name, handle type, handle label)
      : code(function), type_(nb::cast<string>(type.attr("name"))), name_(name), target_(name_of_label(label)) {
    for (const ZeroTest& each : kZeroTests) {
      if (each.types.contains(" " + type_ + " ")) test = &each;
    }
  }

  // A vector comparison goes into `mask`. `part` is ".real", ".imag" or empty.
  void compare(const Value& mask, const string& part) {
    const Register value =
        Register("sgpr", "sgprName", nb::cast(name_)).part(part == ".imag" ? test->registers : 0, test->registers);
    const string question = fmt::format("{}{} == {} ?", subject(), part, test->zero);
    if (test->is_scalar()) return code.use(test->compare, {value, 0}, question);
    code.set(test->compare, {mask, value, nb::float_(0.0)}, question);
  }
  void branch(std::string_view instruction, const string& when) { code.use(instruction, {target_}, describe(when)); }

  [[nodiscard]] string subject() const { return "s[" + name_ + "]"; }
  [[nodiscard]] string describe(const string& when) const { return "branch if " + subject() + when; }
  [[nodiscard]] const string& type() const { return type_; }

  Code code;
  const ZeroTest* test = nullptr;

 private:
  string type_, name_, target_;
};

nb::object branch_if_zero(const string& name, handle type, handle tmp, int lane_registers, handle label, int wave) {
  ZeroBranch writer("BranchIfZero", name, type, label);
  if (writer.test == nullptr) throw std::runtime_error("Unsupported compute data type: " + writer.type());
  const nb::object vcc = make("VCC");
  if (!writer.test->complex) {
    writer.compare(vcc, "");
    writer.branch(writer.test->is_scalar() ? "SCBranchSCC1" : "SCBranchVCCNZ", " == 0");
    return writer.code.done();
  }
  const Register both("sgpr", "tmpSgprIdx", tmp, lane_registers);
  writer.compare(both, ".real");
  writer.compare(vcc, ".imag");
  writer.code.set(wave == 32 ? "SAndB32" : "SAndB64", {both, vcc, both}, writer.subject() + " == 0 ?");
  writer.code.use(wave == 32 ? "SCmpEQU32" : "SCmpEQU64", {both, 0}, writer.describe(" == 0"));
  writer.branch("SCBranchSCC0", " == 0");
  return writer.code.done();
}

nb::object branch_if_not_zero(const string& name, handle type, handle label) {
  ZeroBranch writer("BranchIfNotZero", name, type, label);
  if (writer.test == nullptr) writer.test = kZeroTests.data();
  for (const string& part : writer.test->complex ? std::vector<string>{".real", ".imag"} : std::vector<string>{""}) {
    writer.compare(make("VCC"), part);
    writer.branch(writer.test->is_scalar() ? "SCBranchSCC0" : "SCBranchVCCZ", part + " != 0");
  }
  return writer.code.done();
}

}  // namespace

void bind_branches(nb::module_& functions, nb::module_& instruction) {
  using namespace nb::literals;
  const auto comment = "comment"_a = "";
  instruction.def(
      "SLongBranch",
      [](handle label, handle run, const string& forward, const string& comment) {
        return long_branch(label, Scratch::within(run), 0, forward, comment);
      },
      "label"_a, "tmpSgprRes"_a, "positiveLabelStr"_a, comment, "Jump to a label at any distance, with three SGPRs.");
  instruction.def(
      "SLongBranch",
      [](handle label, handle pair, handle single, const string& forward, const string& comment) {
        return long_branch(label, Scratch::apart(pair, single), 0, forward, comment);
      },
      "label"_a, "pcPair"_a, "offSgpr"_a, "positiveLabelStr"_a, comment);
  for (const auto& [name, direction] : {std::pair{"SLongBranchPositive", 1}, std::pair{"SLongBranchNegative", -1}}) {
    instruction.def(
        name,
        [direction = direction](handle label, handle run, const string& comment) {
          return long_branch(label, Scratch::within(run), direction, "", comment);
        },
        "label"_a, "tmpSgprRes"_a, comment, "Jump to a label that lies ahead (Positive) or behind (Negative).");
    instruction.def(
        name,
        [direction = direction](handle label, handle pair, handle single, const string& comment) {
          return long_branch(label, Scratch::apart(pair, single), direction, "", comment);
        },
        "label"_a, "pcPair"_a, "offSgpr"_a, comment);
  }
  for (const Condition& condition : kConditions) {
    instruction.def(
        condition.function,
        [&condition](handle label, handle run, const string& past, const string& forward, int direction,
                     const string& comment) {
          Code code(fmt::format("{} {}", condition.function, name_of_label(label)));
          const nb::object skip = make("Label", {past, ""});
          code.use(condition.opposite, {name_of_label(skip)}, condition.comment);
          code.add(long_branch(label, Scratch::within(run), direction, forward, comment));
          code.add(skip);
          return code.done();
        },
        "label"_a, "tmpSgprRes"_a, "noBranchLabelStr"_a, "positiveLabelStr"_a, "posNeg"_a = 0, comment,
        "Branch to a label at any distance. posNeg is positive or negative if it lies ahead or behind.");
  }
  instruction.def(
      "SGetPositivePCOffset",
      [](handle pair, handle label, handle run) {
        return forward_address({{"sgpr", "sgprIdx", pair, 2}, Register::scratch("sgpr", "tmpSgprRes", run, 1)},
                               name_of_label(label));
      },
      "sgprIdx"_a, "label"_a, "ContinuousRegister"_a, "Put the address of a label that lies ahead in a pair of SGPRs.");
  functions.def("BranchIfZero", branch_if_zero, "sgprName"_a, "computeDataType"_a, "tmpSgprIdx"_a, "laneSC"_a,
                "label"_a, "waveFrontSize"_a, "Branch if the named SGPRs hold a zero of that type.");
  functions.def("BranchIfNotZero", branch_if_not_zero, "sgprName"_a, "computeDataType"_a, "label"_a,
                "Branch unless the named SGPRs hold a zero of that type.");
}

}  // namespace wavesmith::rocisa::helpers
