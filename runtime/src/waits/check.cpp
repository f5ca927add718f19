#include "wavesmith/check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "waits/needs.hpp"
#include "wavesmith/encode.hpp"

namespace wavesmith {
namespace {

constexpr size_t kRoomForWording = 64;
constexpr const char* kUndocumented = "this instruction is not in the chip's manual, although LLVM takes it";

class Checker {
 public:
  explicit Checker(const Analysis& analysis)
      : program_(analysis.facts.program), paths_(analysis.paths), banks_(analysis.banks), facts_(analysis.facts) {}

  std::vector<Finding> run() {
    check_operands();
    check_descriptors();
    const std::vector<Need> needs = find_counter_needs(facts_, paths_).needs;
    const std::vector<Need> hazards = find_hazard_needs(facts_, paths_, waits_for(facts_.rules, needs));
    found_.reserve(found_.size() + needs.size() + hazards.size());
    for (const Need& need : needs) report(need);
    for (const Need& need : hazards) report(need);
    if (std::is_sorted(order_.begin(), order_.end())) return std::move(found_);
    std::sort(order_.begin(), order_.end());
    std::vector<Finding> sorted;
    sorted.reserve(found_.size());
    for (const auto& [index, number] : order_) sorted.push_back(std::move(found_[number]));
    return sorted;
  }

 private:
  Finding& add(uint32_t index, std::string_view rule, std::string message, std::string cure, int operand = -1) {
    order_.emplace_back(index, found_.size());
    return found_.emplace_back(Finding{std::string(rule),
                                       program_.diagnose(program_.code[index], std::move(message), operand),
                                       std::nullopt, std::move(cure)});
  }

  void check_operands() {
    for (uint32_t index = 0; index < facts_.size(); ++index) {
      const Instruction& instruction = program_.code[index];
      if (facts_.is_valid(index)) {
        if (!banks_.empty() && !is_bank_known(program_.target(), instruction, banks_[index]))
          add(index, "unknown_bank", kUnknownBank, "set the bank before it");
      } else if (facts_.is_machine(index)) {
        MachineCode code;
        OperandFault fault = encode(program_.target(), instruction, code).value_or(OperandFault{kUndocumented});
        add(index, "invalid_instruction", std::move(fault.message), "", fault.operand);
      }
    }
  }

  // Code belongs to the kernel that reaches it, or else, functions aside, to the one that it follows.
  void check_descriptors() {
    std::vector<Kernel> kernels(paths_.flow.kernels().begin(), paths_.flow.kernels().end());
    const auto entry_of = [&](const Kernel& kernel) { return paths_.flow.block_of(kernel.entry); };
    std::sort(kernels.begin(), kernels.end(),
              [&](const Kernel& a, const Kernel& b) { return entry_of(a) < entry_of(b); });
    std::vector<uint32_t> owners(paths_.nodes().size(), kNone);
    std::vector<uint32_t> block_owners(paths_.flow.blocks().size(), kNone);
    std::vector<std::array<Excess, 3>> excesses(kernels.size());
    for (uint32_t number = 0; number < owners.size(); ++number) {
      const Paths::Node& node = paths_.nodes()[number];
      if (node.start == Paths::Start::Clean) {
        const auto next = std::partition_point(kernels.begin(), kernels.end(),
                                               [&](const Kernel& one) { return entry_of(one) <= node.block; });
        owners[number] = next == kernels.begin() ? kNone : next - kernels.begin() - 1;
      }
      const uint32_t owner = owners[number];
      if (owner == kNone) continue;
      for (const uint32_t next : paths_.successors(number)) owners[next] = owner;
      // Another call's copy of a block can show nothing new.
      if (std::exchange(block_owners[node.block], owner) != owner)
        check_registers(paths_.block(node), kernels[owner], excesses[owner]);
    }
    for (size_t number = 0; number < kernels.size(); ++number) report_excesses(kernels[number], excesses[number]);
  }

  // The highest register of a file that is beyond the descriptor, and its first use.
  struct Excess {
    uint32_t needed = 0;
    uint32_t index = kNone;
  };

  static std::array<uint32_t, 3> limits_of(const Kernel& kernel) {
    const uint32_t all = kernel.next_free_vgpr;
    if (kernel.accum_offset == 0) return {all, all, kernel.next_free_sgpr};
    return {std::min(all, kernel.accum_offset), all - std::min(all, kernel.accum_offset), kernel.next_free_sgpr};
  }

  void check_registers(const Block& block, const Kernel& kernel, std::array<Excess, 3>& excesses) {
    const std::array<uint32_t, 3> limits = limits_of(kernel);
    for (uint32_t index = block.begin; index < block.end; ++index) {
      // A repeat can show nothing new.
      if (std::exchange(checked_for_[facts_.number(index)], &kernel) == &kernel) continue;
      for (const Use& use : facts_.uses(index)) {
        if (use.by_index || use.first >= kFirstBuffer || (use.first >= kVcc && use.first < kFirstVgpr)) continue;
        const size_t file = use.first >= kFirstAgpr ? 1 : use.first >= kFirstVgpr ? 0 : 2;
        const uint32_t needed = use.first + use.count - std::array<uint32_t, 3>{kFirstVgpr, kFirstAgpr, 0}[file];
        if (needed > std::max(limits[file], excesses[file].needed)) excesses[file] = {needed, index};
      }
      if (facts_.behaviour(index).patterns[facts_.rules.last_register_bug]) check_last_register(index, kernel);
    }
  }

  // Registers are allocated in blocks of 8. The instruction also reads the one after its first source.
  void check_last_register(uint32_t index, const Kernel& kernel) {
    for (const Use& use : facts_.uses(index)) {
      const unsigned next = use.first + 1 - kFirstVgpr;
      if (use.by_index || use.role != Role::Src0 || (use.kinds & either(File::Vgpr)) == 0 || next % 8 != 0 ||
          next < kernel.next_free_vgpr)
        continue;
      add(index, "last_register", "a 64-bit shift misreads its amount from the kernel's last VGPR",
          "keep the amount in another register, or declare one more", 1);
    }
  }

  void report_excesses(const Kernel& kernel, const std::array<Excess, 3>& excesses) {
    constexpr std::array<std::string_view, 3> kLetters = {"v", "a", "s"};
    constexpr std::array<std::string_view, 3> kFiles = {"VGPRs", "AGPRs", "SGPRs"};
    for (size_t file = 0; file < excesses.size(); ++file) {
      const auto [needed, index] = excesses.at(file);
      if (index == kNone) continue;
      const bool is_split = file == 0 && kernel.accum_offset != 0 && needed > kernel.accum_offset;
      const std::string_view field = file == 2 ? "next_free_sgpr" : is_split ? "accum_offset" : "next_free_vgpr";
      const uint32_t least = is_split ? (needed + 3) / 4 * 4 : needed + (file == 1 ? kernel.accum_offset : 0);
      Instruction descriptor;
      descriptor.note = kernel.note;
      add(index, "beyond_descriptor",
          fmt::format("{}{} is beyond the {} {} of the kernel", kLetters.at(file), needed - 1,
                      limits_of(kernel).at(file), kFiles.at(file)),
          fmt::format("raise .amdhsa_{} to {}", field, least))
          .cause = program_.diagnose(descriptor, "the kernel's descriptor");
    }
  }

  // The register that the two instructions share, if any.
  [[nodiscard]] std::string shared_by(const Need& need) const {
    for (const Use& later : facts_.uses(need.before)) {
      for (const Use& earlier : facts_.uses(need.cause)) {
        if (!later.overlaps(earlier) || (!later.writes() && !earlier.writes())) continue;
        const unsigned first = std::max(later.first, earlier.first);
        if (first >= kFirstBuffer) return "LDS";
        const std::string_view way = later.by_index ? ", by its index," : "";
        if (first >= kFirstAgpr) return fmt::format("a{}", first - kFirstAgpr);
        if (first >= kFirstVgpr) return fmt::format("v{}{}", first - kFirstVgpr, way);
        if (first < kVcc) return fmt::format("s{}{}", first, way);
        if ((later.kinds & either(File::Vcc)) != 0) return "vcc";
      }
    }
    return "a register";
  }

  // Only a move depends on the instruction that it precedes, so other advice is worded once.
  const std::string& advice_for(const Need& need) {
    std::string& advice = advice_[{need.kind, need.rule, need.count}];
    const bool moves = need.kind == Need::Kind::Hazard && facts_.rules.hazards[need.rule].cure == Cure::VectorMove;
    if (!advice.empty() && !moves) return advice;
    std::string cure;
    for (const Instruction& instruction : cure_of(facts_, banks_, need)) {
      cure += (cure.empty() ? "" : "; ") + program_.print(instruction);
    }
    return advice = fmt::format("put `{}` before it", cure);
  }

  void report(const Need& need) {
    const bool is_hazard = need.kind == Need::Kind::Hazard;
    const std::string_view rule =
        is_hazard ? facts_.rules.hazards[need.rule].name : facts_.rules.events[need.rule].name;
    const std::string_view doc = is_hazard ? facts_.rules.hazards[need.rule].doc : facts_.rules.events[need.rule].doc;
    std::string message;
    message.reserve(doc.size() + kRoomForWording);
    message += is_hazard ? "hazard: " : "missing wait: this may ";
    if (!is_hazard) (need.at_unknown_target ? message += "run" : (message += "use ") += shared_by(need)) += " before ";
    message += doc;
    char& initial = message[message.size() - doc.size()];
    if (doc.size() > 1 && std::islower(doc[1]) + std::isspace(doc[1]) != 0)
      initial = static_cast<char>(std::tolower(initial));
    if (need.at_unknown_target)
      message += is_hazard ? ", if the unknown target does so" : ", and it leaves for unknown code";
    add(need.before, rule, std::move(message), advice_for(need)).cause = program_.diagnose(
        program_.code[need.cause], is_hazard ? "it comes too soon after this" : "this may still be in flight");
  }

  const Program& program_;
  const Paths& paths_;
  std::span<const BankSetting> banks_;
  const Facts& facts_;
  std::vector<const Kernel*> checked_for_ = std::vector<const Kernel*>(facts_.distinct());
  std::map<std::tuple<Need::Kind, uint8_t, uint8_t>, std::string> advice_;
  std::vector<Finding> found_;
  std::vector<std::pair<uint32_t, size_t>> order_;
};

}  // namespace

std::string Finding::text() const {
  std::string all;
  append_to(all);
  return all;
}

void Finding::append_to(std::string& text) const {
  fault.append_to(text, "error", rule);
  if (cause) cause->append_to(text += '\n', "note");
  if (!cure.empty()) text.append("\ncure: ").append(cure);
}

std::vector<Finding> check(const Analysis& analysis) { return Checker(analysis).run(); }
std::vector<Finding> check(const Program& program) { return check(Analysis(program)); }

}  // namespace wavesmith
