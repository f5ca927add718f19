#include "waits/addresses.hpp"

#include <algorithm>
#include <utility>

#include "program/data.hpp"
#include "waits/facts.hpp"
#include "wavesmith/encode.hpp"

namespace wavesmith {
namespace {

constexpr uint32_t kSiteReach = 16;  // entries after a read of the program counter

// Data counts as further than any branch can reach.
uint32_t size_of(const Program& program, const Instruction& entry) {
  constexpr uint32_t kData = 1U << 24U;
  MachineCode code;
  const bool unsized = entry.is_machine() ? encode(program.target(), entry, code).has_value()
                                          : entry.kind == Instruction::Kind::Directive &&
                                                !is_directive(program, entry, DirectiveKind::Declaration);
  return unsized ? kData : code.size;
}

// Whether the value read at `start` is changed in place before anything can copy it, or carry it out of sight.
bool is_used_once(const Facts& facts, uint32_t start, Location low) {
  const Program& program = facts.program;
  const uint32_t end = std::min(start + kSiteReach, facts.size());
  for (uint32_t index = start + 1; index < end; ++index) {
    if (touches(facts.accesses(index), low, false)) return touches(facts.accesses(index), low, true);
    const auto is_target = [&](const Instruction& other) {
      return other.kind == Instruction::Kind::Label && other.index == label_in(facts, index);
    };
    if (leaves_block(facts.opcode(index)) &&
        std::none_of(program.code.begin() + index, program.code.begin() + end, is_target))
      break;
  }
  return false;
}

// An expression as `label - base + bytes`. With no base, the assembler subtracts the place of the literal.
struct Distance {
  SymbolId label = kNone;
  SymbolId base = kNone;
  uint32_t bytes = 0;
  unsigned terms = 0;

  static constexpr SymbolId kHere = kNone - 1;  // as a base: the instruction's own start

  // False if the expression has another form.
  bool add(const Symbols& symbols, ExpressionId id, bool negated) {
    constexpr unsigned kMostTerms = 64;  // aliases may form a cycle
    if (++terms > kMostTerms) return false;
    const Term& term = symbols.term(id);
    if (term.op == Operator::Add || term.op == Operator::Subtract)
      return add(symbols, term.left, negated) && add(symbols, term.right, negated != (term.op == Operator::Subtract));
    if (term.op == Operator::Constant) {
      bytes += static_cast<uint32_t>(negated ? -term.value : term.value);
      return true;
    }
    if (term.op == Operator::Here) return negated && std::exchange(base, kHere) == kNone;
    if (!term.is_symbol()) return false;
    const Symbol& symbol = symbols[term.value];
    if (symbol.state == Symbol::State::Alias) return add(symbols, symbol.value, negated);
    return symbol.state != Symbol::State::Constant && std::exchange(negated ? base : label, term.value) == kNone;
  }
};

// Looks through `& 0xffffffff` and `>> 32`.
ExpressionId whole_of(const Symbols& symbols, ExpressionId id) {
  const Term& half = symbols.term(id);
  if (half.op != Operator::And && half.op != Operator::ShiftRight) return id;
  const Term& by = symbols.term(half.right);
  return by.op == Operator::Constant && by.value == (half.op == Operator::And ? UINT32_MAX : 32) ? half.left : id;
}

// Whether a label has the address of an entry, with only other labels before it.
bool is_label_at(const Facts& facts, uint32_t index, SymbolId label) {
  for (const uint32_t end = std::min(index + kSiteReach, facts.size()); index < end && facts.is_label(index); ++index) {
    if (facts.program.code[index].index == label) return true;
  }
  return false;
}

// Whether the offset in entry `index`, added to the value read at `start`, gives its label or a place in data.
bool reaches_label(const Facts& facts, uint32_t start, uint32_t index, const std::vector<bool>& in_code) {
  const Program& program = facts.program;
  const Symbols& symbols = program.data().symbols;
  Distance distance;
  for (const Operand& operand : facts.operands(index)) {
    if (operand.kind == Operand::Kind::Integer) {
      if (!facts.behaviour(index).patterns[facts.rules.sum]) return false;
      distance.bytes += static_cast<uint32_t>(operand.value);
    }
    if (operand.kind == Operand::Kind::Expression && !distance.add(symbols, whole_of(symbols, operand.value), false))
      return false;
  }
  if (distance.label == kNone) return false;
  if (distance.base != kNone) {
    if (!is_label_at(facts, start + 1, distance.base)) return false;
    return label_in(facts, index) != distance.base && (distance.bytes == 0 || !in_code[distance.label]);
  }
  uint32_t literal = 4;  // it follows the first word
  for (uint32_t before = start + 1; before < index; ++before) literal += size_of(program, program.code[before]);
  return distance.bytes == literal || !in_code[distance.label];
}

// Follows a label's offset, on one path, until it has been added to the low register of an address.
class Offset {
 public:
  Offset(const Facts& facts, Location low) : facts_(&facts), low_(low) {}

  // For the first instruction that mentions a label. Gives whether it adds the offset at once.
  bool start(uint32_t index, bool leads_to_code) {
    const std::span<const Access> used = facts_->accesses(index);
    leads_to_code_ = leads_to_code;
    const bool is_awaited = std::exchange(state_, State::Gone) == State::Awaited;
    if (touches(used, low_, true)) return touches(used, low_, false) && (!leads_to_code || (is_awaited && adds(index)));
    temporary_ = register_in(used, true);
    const bool is_constant = register_in(used, false) == kScc;
    if (is_awaited && is_constant && (adds(index) || is(index, facts_->rules.scalar_move))) state_ = State::Signed;
    return false;
  }

  // For any other. Gives whether it is the one that adds the offset.
  bool step(uint32_t index) {
    const std::span<const Access> used = facts_->accesses(index);
    const bool takes_offset = std::any_of(
        used.begin(), used.end(), [&](const Access& access) { return access.reads && access.first == temporary_; });
    if (touches(used, low_, true)) {
      const State state = std::exchange(state_, State::Gone);
      if (!takes_offset || !touches(used, low_, false)) return false;
      // However far into data it leads, no code lies under it.
      if (!leads_to_code_) return true;
      return state == State::Signed ? adds(index) : state == State::Magnitude && subtracts(index);
    }
    if (touches(used, temporary_, true)) {
      const bool drops_sign = state_ == State::Signed && takes_offset && is(index, facts_->rules.magnitude);
      state_ = drops_sign ? State::Magnitude : State::Gone;
    }
    return false;
  }

  void meet_another_path() { state_ = State::Gone; }

 private:
  enum class State : uint8_t { Awaited, Signed, Magnitude, Gone };

  [[nodiscard]] bool is(uint32_t index, PatternId pattern) const { return facts_->behaviour(index).patterns[pattern]; }
  [[nodiscard]] bool adds(uint32_t index) const {
    return is(index, facts_->rules.sum) || is(index, facts_->rules.wide_sum);
  }
  [[nodiscard]] bool subtracts(uint32_t index) const {
    return (is(index, facts_->rules.difference) || is(index, facts_->rules.wide_difference)) &&
           register_in(facts_->accesses(index), false) == low_;
  }

  const Facts* facts_;
  Location low_;
  Location temporary_ = kLocations;
  State state_ = State::Awaited;
  bool leads_to_code_ = true;
};

// The offset on the path that runs through the entries in turn. Past the jump to the address, that is the path of an
// earlier branch.
class OffsetPaths {
 public:
  OffsetPaths(const Facts& facts, Location low, std::span<const uint32_t> branches_to)
      : offset(facts, low), facts_(facts), branches_to_(branches_to) {}

  void pass(uint32_t index) {
    if (facts_.opcode(index).is(Trait::branch)) {
      at_branch_ = offset;
      branch_target_ = facts_.target(index);
    }
    const SymbolId label = facts_.is_label(index) ? facts_.program.code[index].index : kNone;
    if (label != kNone && branches_to_[label] != 0) {
      const bool has_one_way_in = !std::exchange(falls_through_, true) && branches_to_[label] == 1;
      offset.meet_another_path();
      if (has_one_way_in && label == branch_target_) offset = at_branch_;
    }
    if (facts_.is_machine(index)) falls_through_ = !facts_.opcode(index).is(Trait::jump);
    if (facts_.opcode(index).is(Trait::jump)) offset.meet_another_path();
  }

  Offset offset;

 private:
  const Facts& facts_;
  std::span<const uint32_t> branches_to_;
  Offset at_branch_ = offset;
  SymbolId branch_target_ = kNone;
  bool falls_through_ = true;
};

// The offset is either added at once, or first put in a temporary. Both signs may follow, on two paths.
AddressSite read_site(const Facts& facts, uint32_t start, const std::vector<bool>& in_code,
                      std::span<const uint32_t> branches_to) {
  const Location low = register_in(facts.accesses(start), true);
  OffsetPaths paths(facts, low, branches_to);
  AddressSite site{{start, start + 1}};
  bool holds_address = true;
  bool is_exact = true;
  bool jumps_by_offset = false;
  for (uint32_t index = start + 1; index < std::min(start + kSiteReach, facts.size()); ++index) {
    const Opcode& opcode = facts.opcode(index);
    if (opcode.is(Trait::get_pc)) break;
    const std::span<const Access> used = facts.accesses(index);
    const bool reads = touches(used, low, false);
    const bool writes = touches(used, low, true);
    const bool leaves = opcode.is(Trait::call) || opcode.is(Trait::jump);
    jumps_by_offset |= leaves && reads && holds_address && !site.offsets.empty();
    holds_address &= !leaves && (!writes || (reads && opcode.is(Trait::salu)));
    const SymbolId label = opcode.is(Trait::salu) && !leaves ? label_in(facts, index) : kNone;
    const bool is_first = label != kNone && site.label == kNone;
    if (label != kNone) {
      site.span.second = index + 1;
      is_exact &= reaches_label(facts, start, index, in_code);
    }
    if (is_first) site.label = label;
    if (is_first ? paths.offset.start(index, in_code[label]) : paths.offset.step(index)) {
      site.sums.push_back(index);
    } else if (reads && writes && holds_address) {
      site.offsets.push_back(facts.operands(index).back());
    }
    paths.pass(index);
  }
  // A label straight after the read is what offsets are measured from.
  if (start + 1 < facts.size() && facts.is_label(start + 1)) site.span.second = std::max(site.span.second, start + 2);
  site.is_labelled = site.span.second > start + 1 && !jumps_by_offset;
  site.is_understood = is_exact && is_used_once(facts, start, low) && (jumps_by_offset || !site.sums.empty());
  if (site.sums.empty() || !is_exact) site.label = kNone;
  return site;
}

}  // namespace

bool touches(std::span<const Access> all, Location location, bool writing) {
  return std::any_of(all.begin(), all.end(), [&](const Access& access) {
    return (writing ? access.writes : access.reads) && location >= access.first &&
           location < access.first + access.count;
  });
}

Location register_in(std::span<const Access> all, bool writing) {
  for (const Access& access : all) {
    if (access.role != Role::Hidden && (writing ? access.writes : access.reads)) return access.first % kFirstVgpr;
  }
  return kScc;
}

std::vector<bool> find_code_labels(const Facts& facts) {
  std::vector<bool> in_code(facts.program.symbol_count());
  std::vector<SymbolId> labels;
  auto next = facts.labels().begin();
  bool has_code = false;
  for (uint32_t index = 0; index < facts.size(); ++index) {
    if (facts.is_label(index)) labels.push_back(*next++);
    has_code |= facts.is_machine(index);
    if (facts.is_directive(index, DirectiveKind::Section)) {
      labels.clear();
      has_code = false;
    }
    for (; has_code && !labels.empty(); labels.pop_back()) in_code[labels.back()] = true;
  }
  return in_code;
}

bool lands_on_label(const Facts& facts, uint32_t jump) {
  const Program& program = facts.program;
  Distance distance;
  if (!distance.add(program.data().symbols, facts.operands(jump).back().value, false)) return false;
  if (distance.label != facts.target(jump)) return false;
  // The distance counts from the next instruction. With no base, it is measured from the literal, after the first word.
  const uint32_t size = size_of(program, program.code[jump]);
  if (distance.base == kNone) return distance.bytes + size == 4;
  if (distance.base == Distance::kHere) return distance.bytes + size == 0;
  return distance.bytes == 0 && is_label_at(facts, jump + 1, distance.base);
}

SymbolId label_in(const Facts& facts, uint32_t index) {
  for (const Operand& operand : facts.operands(index)) {
    if (operand.kind != Operand::Kind::Expression) continue;
    if (const auto labels = facts.program.symbols_in(operand); !labels.empty()) return labels.front();
  }
  return kNone;
}

std::optional<int64_t> bytes_from_here(const Program& program, const Operand& operand) {
  const Symbols& symbols = program.data().symbols;
  const Term& sum = symbols.term(operand.value);
  if (sum.op == Operator::Here) return 0;
  if (sum.op != Operator::Add && sum.op != Operator::Subtract) return std::nullopt;
  const Term& bytes = symbols.term(sum.right);
  if (symbols.term(sum.left).op != Operator::Here || bytes.op != Operator::Constant) return std::nullopt;
  return int64_t{static_cast<int32_t>(bytes.value)} * (sum.op == Operator::Add ? 1 : -1);
}

std::vector<AddressSite> find_address_sites(const Facts& facts) {
  if (!facts.any_is(Trait::get_pc)) return {};
  const std::vector<bool> in_code = find_code_labels(facts);
  std::vector<uint32_t> branches_to(in_code.size());
  for (uint32_t index = 0; index < facts.size(); ++index) {
    if (const SymbolId label = facts.target(index); label != kNone) ++branches_to[label];
  }
  std::vector<AddressSite> sites;
  for (uint32_t index = 0; index < facts.size(); ++index) {
    if (facts.opcode(index).is(Trait::get_pc)) sites.push_back(read_site(facts, index, in_code, branches_to));
  }
  return sites;
}

uint32_t ByteOffsets::find(uint32_t from, int64_t bytes) {
  const auto is_far_enough = [&] { return offsets_.size() > from && offsets_.back() > offsets_[from] + bytes; };
  while (offsets_.size() <= program_.code.size() && !is_far_enough()) {
    offsets_.push_back(offsets_.back() + size_of(program_, program_.code[offsets_.size() - 1]));
  }
  const auto found = std::lower_bound(offsets_.begin(), offsets_.end(), offsets_[from] + bytes);
  const bool exact = found != offsets_.end() && *found == offsets_[from] + bytes;
  return exact && found - offsets_.begin() < std::ssize(program_.code) ? found - offsets_.begin() : kNone;
}

}  // namespace wavesmith
