#include "wavesmith/banks.hpp"

#include <algorithm>

#include "waits/needs.hpp"
#include "waits/solver.hpp"

namespace wavesmith {
namespace {

constexpr int64_t kBankSize = 256;
constexpr int kBanksInMode = 12;  // the lowest bit
constexpr BankSetting kLowBanks = {0xff, 0};

bool has_high_register(const Instruction& instruction) {
  return std::any_of(instruction.operands.begin(), instruction.operands.end(), [](const Operand& operand) {
    return operand.kind == Operand::Kind::Vgpr && operand.value >= kBankSize;
  });
}

bool writes_mode(const Target& target, const Instruction& instruction) {
  const Rules& rules = rules_of(*target.chip);
  return opcode_of(target, instruction).is(Trait::set_register) &&
         has_bit(rules.patterns[rules.bank_register].ids, register_field(instruction).id);
}

BankSetting common(BankSetting a, BankSetting b) {
  const unsigned differing = a.value ^ b.value;
  const unsigned pairs = (differing | differing >> 1U) & 0x55U;
  const auto mask = static_cast<uint8_t>(a.mask & b.mask & ~(pairs * 3));
  return {mask, static_cast<uint8_t>(a.value & mask)};
}

// MODE holds the setting in bits 19:12, with dst first. The chip copies those bits of an immediate whatever the field,
// and LLVM relies on it.
BankSetting after(const Target& target, const Instruction& instruction, BankSetting setting) {
  if (opcode_of(target, instruction).is(Trait::set_bank))
    return {0xff, static_cast<uint8_t>(immediate_of(instruction))};
  if (!writes_mode(target, instruction)) return setting;
  const auto from_mode = [](uint64_t bits) { return std::rotr(static_cast<uint8_t>(bits >> kBanksInMode), 2); };
  const RegisterField field = register_field(instruction);
  const uint8_t written = from_mode(field.bits);
  const Operand& source = instruction.operands[instruction.operands.size() - 1];
  if (source.kind != Operand::Kind::Integer) return common(setting, {static_cast<uint8_t>(~written), setting.value});
  const auto value = static_cast<uint64_t>(source.value);
  const BankSetting as_documented = {
      static_cast<uint8_t>(setting.mask | written),
      static_cast<uint8_t>((setting.value & ~written) | (from_mode(value << field.offset) & written))};
  const BankSetting as_copied = {0xff, from_mode(value)};
  return written == 0 ? as_copied : common(as_documented, as_copied);
}

bool mode_sets_bank(const Target& target, const Instruction& instruction) {
  return writes_mode(target, instruction) && after(target, instruction, kLowBanks).value != 0;
}

bool sets_bank(const Program& program) {
  const auto sets = [&](const Instruction& entry) {
    return opcode_of(program.target(), entry).is(Trait::set_bank) || mode_sets_bank(program.target(), entry);
  };
  return program.target().chip->vgprs > kBankSize && std::any_of(program.code.begin(), program.code.end(), sets);
}

struct KnownBanks {
  bool reached = false;
  BankSetting setting;

  void add(const KnownBanks& other) {
    if (other.reached) *this = {true, reached ? common(setting, other.setting) : other.setting};
  }
  void clear() { *this = {}; }
  void settle() {}
  friend bool operator==(const KnownBanks&, const KnownBanks&) = default;
};

// Each change of setting serves as many of the instructions after it as it can.
class BankPlacer {
 public:
  explicit BankPlacer(Program& program)
      : program_(program), target_(program.target()), facts_(program), flow_(facts_) {}

  void run() {
    for (const Block& block : flow_.blocks()) place_in(block);
    std::vector<Insertion> insertions;
    for (const Change& change : changes_) {
      // Set straight after MODE, the bank may be lost.
      if (change.after_mode) insertions.push_back({change.before, instruction_with(target_, Trait::nop, {integer(0)})});
      insertions.push_back({change.before, set_bank_});
      insertions.back().instruction.operands[0] = integer(change.value | change.previous << 8U);
    }
    program_.edit({}, std::move(insertions));
  }

 private:
  struct Change {
    uint32_t before;
    uint8_t value;
    uint8_t previous;
    bool after_mode;
  };

  void place_in(const Block& block) {
    current_ = kLowBanks;
    relied_on_ = 0xff;
    uint32_t end = block.begin;
    for (uint32_t index = block.begin; index < block.end; ++index) {
      Instruction& instruction = program_.code[index];
      const Opcode& opcode = opcode_of(target_, instruction);
      if (opcode.is(Trait::end)) return;
      if (leaves_block(opcode) || opcode.is(Trait::get_pc) ||
          is_directive(program_, instruction, DirectiveKind::Data)) {
        require(index, kLowBanks);
      }
      if (!instruction.is_machine()) continue;
      end = index + 1;
      require(index, need_at(instruction));
      for (Operand& operand : instruction.operands) {
        if (operand.kind == Operand::Kind::Vgpr) operand.value %= kBankSize;
      }
      if (writes_mode(target_, instruction)) {
        current_ = common(current_, after(target_, instruction, current_));
        relied_on_ = 0xff;
        last_mode_ = index;
      }
    }
    require(end, kLowBanks);
  }

  [[nodiscard]] BankSetting need_at(const Instruction& instruction) const {
    try {
      return bank_need(target_, instruction);
    } catch (const Error& error) {
      throw Error({program_.diagnose(instruction, error.diagnostics().front().message)});
    }
  }

  void require(uint32_t index, BankSetting need) {
    const unsigned wrong = need.mask & ~common(current_, need).mask;
    const auto value = static_cast<uint8_t>((current_.value & ~need.mask) | need.value);
    if ((wrong & relied_on_) != 0) {
      const uint32_t point = insertion_point(facts_, flow_, index, index);
      changes_.push_back({point, value, current_.value, last_mode_ != kNone && point == last_mode_ + 1});
      current_.mask = 0xff;
      relied_on_ = 0;
    } else if (wrong != 0) {
      changes_.back().value = value;
    }
    current_.value = value;
    relied_on_ |= need.mask;
  }

  Program& program_;
  const Target& target_;
  const Facts facts_;
  const ControlFlow flow_;
  Instruction set_bank_ = instruction_with(target_, Trait::set_bank, {integer(0)});
  std::vector<Change> changes_;
  BankSetting current_;
  uint8_t relied_on_ = 0;  // the bits of the last change that can no longer be altered
  uint32_t last_mode_ = kNone;
};

}  // namespace

BankSetting bank_need(const Target& target, const Instruction& instruction) {
  BankSetting need;
  if (target.chip->vgprs <= kBankSize || !instruction.is_machine() || instruction.opcode == 0) return need;
  for (const Access& access : accesses(target, instruction)) {
    if (access.first < kFirstVgpr || access.first >= kFirstAgpr) continue;
    const unsigned bank = (access.first - kFirstVgpr) / kBankSize;
    if (access.bank == Access::kNoBank) {
      if (bank != 0) throw Error("no register bank applies to this operand, so it must lie below v256");
      continue;
    }
    const unsigned shift = 2U * access.bank;
    if ((need.mask >> shift & 3U) != 0 && (need.value >> shift & 3U) != bank) {
      throw Error("two operands share one register bank setting, so they must lie in the same 256 VGPRs");
    }
    need.mask |= 3U << shift;
    need.value |= bank << shift;
  }
  return need;
}

std::vector<BankSetting> bank_settings(const Program& program, const Paths& paths) {
  if (!sets_bank(program)) return {};
  std::vector<KnownBanks> known(program.code.size());
  solve<KnownBanks, char>(paths, [&](const Paths::Node& node, KnownBanks& state, auto&) {
    if (node.start != Paths::Start::No) state.add({true, kLowBanks});
    for (uint32_t index = paths.block(node).begin; index < paths.block(node).end; ++index) {
      known[index].add(state);
      state.setting = after(program.target(), program.code[index], state.setting);
    }
  });
  std::vector<BankSetting> settings;
  settings.reserve(known.size());
  for (const KnownBanks& one : known) settings.push_back(one.setting);
  return settings;
}

bool is_bank_known(const Target& target, const Instruction& instruction, BankSetting setting) {
  if (setting.mask == 0xff || !instruction.is_machine() || instruction.opcode == 0) return true;
  const Accesses all = accesses(target, instruction);
  return std::none_of(all.begin(), all.end(), [&](const Access& access) {
    return access.first >= kFirstVgpr && access.bank != Access::kNoBank && (setting.mask >> 2U * access.bank & 3U) != 3;
  });
}

void raise_banks(Program& program) {
  if (!sets_bank(program)) return;
  const Target& target = program.target();
  const Paths paths{Facts(program)};
  const std::vector<BankSetting> settings = bank_settings(program, paths);
  std::vector<bool> erased(program.code.size());
  for (uint32_t index = 0; index < program.code.size(); ++index) {
    const Instruction& instruction = program.code[index];
    erased[index] = opcode_of(target, instruction).is(Trait::set_bank);
    const bool has_banks_in_field = mode_sets_bank(target, instruction) && register_field(instruction).offset != 0 &&
                                    std::popcount(register_field(instruction).bits) > kBanksInMode;
    if (has_banks_in_field || !is_bank_known(target, instruction, settings[index]))
      throw Error({program.diagnose(instruction, kUnknownBank)});
    if (settings[index].value != 0 && is_directive(program, instruction, DirectiveKind::Data))
      throw Error(
          {program.diagnose(instruction, "this data may be an instruction, so the register bank must be 0 here")});
    if (erased[index] && paths.flow.pinned(index)) {
      throw Error(
          {program.diagnose(instruction, "this cannot be removed, as the code's addresses are fixed by a number")});
    }
  }
  for (uint32_t index = 0; index < program.code.size(); ++index) {
    Instruction& instruction = program.code[index];
    if (mode_sets_bank(target, instruction))
      instruction.operands[instruction.operands.size() - 1].value &= ~(int64_t{0xff} << kBanksInMode);
    if (settings[index].value == 0 || !instruction.is_machine() || instruction.opcode == 0) continue;
    for (const Access& access : accesses(target, instruction)) {
      if (access.bank == Access::kNoBank || access.role == Role::Hidden) continue;
      Operand& operand = instruction.operands[access.operand];
      if (operand.kind != Operand::Kind::Vgpr || operand.value >= kBankSize) continue;
      operand.value += (settings[index].value >> 2U * access.bank & 3U) * kBankSize;
    }
  }
  program.edit(erased, {});
}

bool needs_banks(const Program& program) {
  return program.target().chip->vgprs > kBankSize &&
         std::any_of(program.code.begin(), program.code.end(), has_high_register);
}

void place_banks(Program& program) {
  if (!needs_banks(program)) return;
  raise_banks(program);
  BankPlacer(program).run();
}

}  // namespace wavesmith
