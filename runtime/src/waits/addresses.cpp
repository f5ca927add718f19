#include "waits/addresses.hpp"

#include <algorithm>
#include <bitset>
#include <memory>
#include <queue>
#include <utility>

#include "program/data.hpp"
#include "waits/facts.hpp"
#include "wavesmith/encode.hpp"

namespace wavesmith {
namespace {

constexpr uint32_t kSiteReach = 16;  // entries after a read of the program counter
constexpr size_t kMostTargets = 256;

bool touches(std::span<const Access> all, Location location, bool writing) {
  return std::any_of(all.begin(), all.end(), [&](const Access& access) {
    return (writing ? access.writes : access.reads) && location >= access.first &&
           location < access.first + access.count;
  });
}

// Scalar registers only: their locations lie below the VGPRs'.
Location register_in(std::span<const Access> all, bool writing) {
  for (const Access& access : all) {
    if (access.role != Role::Hidden && (writing ? access.writes : access.reads)) return access.first % kFirstVgpr;
  }
  return kScc;
}

// Data counts as further than any branch can reach.
uint32_t size_of(const Program& program, const Instruction& entry) {
  constexpr uint32_t kData = 1U << 24U;
  MachineCode code;
  const bool unsized = entry.is_machine() ? encode(program.target(), entry, code).has_value()
                                          : entry.kind == Instruction::Kind::Directive &&
                                                !is_directive(program, entry, DirectiveKind::Declaration);
  return unsized ? kData : code.size;
}

// By symbol: whether it is a label in a section with instructions, which may move about after it.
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

bool is_label_at(const Facts& facts, uint32_t index, SymbolId label) {
  return index < facts.size() && facts.is_label(index) && facts.program.code[index].index == label;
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

  // Whether the instruction is the one that adds it. `first` if it is the first to mention a label.
  bool is_added_by(uint32_t index, bool first) {
    const std::span<const Access> used = facts_->accesses(index);
    const Rules& rules = facts_->rules;
    const auto& is = facts_->behaviour(index).patterns;
    const bool adds = is[rules.sum] || is[rules.wide_sum];
    if (touches(used, low_, true)) {
      const State state = std::exchange(state_, State::Gone);
      if (!touches(used, low_, false)) return false;
      if (first) return state == State::Awaited && adds;
      const bool subtracts = is[rules.difference] && register_in(used, false) == low_;
      return touches(used, temporary_, false) &&
             (state == State::Signed ? adds : state == State::Magnitude && subtracts);
    }
    if (first && state_ == State::Awaited) {
      temporary_ = register_in(used, true);
      const bool is_constant = register_in(used, false) == kScc;
      state_ = (adds || is[rules.scalar_move]) && is_constant ? State::Signed : State::Gone;
    } else if (state_ != State::Awaited && touches(used, temporary_, true)) {
      const bool drops_sign = state_ == State::Signed && is[rules.magnitude] && touches(used, temporary_, false);
      state_ = drops_sign ? State::Magnitude : State::Gone;
    }
    return false;
  }

 private:
  enum class State : uint8_t { Awaited, Signed, Magnitude, Gone };

  const Facts* facts_;
  Location low_;
  Location temporary_ = kLocations;
  State state_ = State::Awaited;
};

// The offset is either added at once, or first put in a temporary. Both signs may follow, on two paths.
AddressSite read_site(const Facts& facts, uint32_t start, const std::vector<bool>& in_code) {
  const Location low = register_in(facts.accesses(start), true);
  Offset offset(facts, low);
  std::optional<Offset> at_branch;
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
    if (offset.is_added_by(index, is_first)) {
      site.sums.push_back(index);
    } else if (reads && writes && holds_address) {
      site.offsets.push_back(facts.operands(index).back());
    }
    // What follows a jump is reached only by an earlier branch.
    if (opcode.is(Trait::branch)) at_branch = offset;
    if (opcode.is(Trait::jump) && at_branch) offset = *std::exchange(at_branch, {});
  }
  // A label straight after the read is what offsets are measured from.
  if (start + 1 < facts.size() && facts.is_label(start + 1)) site.span.second = std::max(site.span.second, start + 2);
  site.is_labelled = site.span.second > start + 1 && !jumps_by_offset;
  site.is_understood = is_exact && is_used_once(facts, start, low) && (jumps_by_offset || !site.sums.empty());
  if (site.sums.empty() || !is_exact) site.label = kNone;
  return site;
}

// Which labels' addresses may be in the registers that are jumped through. kNone stands for any other value.
class AddressFlow {
 public:
  AddressFlow(const Facts& facts, const ControlFlow& flow, std::span<const AddressSite> sites, std::span<Block> blocks)
      : facts_(facts), flow_(flow), sites_(sites), blocks_(blocks), held_(blocks.size()) {
    for (const Block& block : blocks) {
      if (block.exit != Block::Exit::Indirect && block.exit != Block::Exit::UnknownCall) continue;
      if (facts.opcode(block.end - 1).is(Trait::branch)) continue;
      watched_.set(register_in(facts.accesses(block.end - 1), false));
      waiting_.push_back(&block - blocks.data());
    }
  }

  bool run() {
    if (waiting_.empty()) return true;
    in_code_ = find_code_labels(facts_);
    // Each block that no earlier one reaches starts with nothing known.
    for (uint32_t root = 0; root < blocks_.size(); ++root) {
      if (!held_[root]) reach(root, std::make_shared<Held>());
      while (!dirty_.empty()) {
        const uint32_t number = dirty_.top();
        while (!dirty_.empty() && dirty_.top() == number) dirty_.pop();
        visit(number);
      }
    }
    return !passes_label_;
  }

 private:
  using Held = std::vector<std::pair<Location, SymbolId>>;

  using SharedHeld = std::shared_ptr<const Held>;  // most blocks pass on what they were given

  static void assign(SharedHeld& held, Location location, SymbolId label) {
    const auto [first, last] = std::equal_range(held->begin(), held->end(), std::pair(location, label),
                                                [](const auto& a, const auto& b) { return a.first < b.first; });
    if (last - first == 1 && first->second == label) return;
    Held changed;
    changed.reserve(held->size() + 1);
    changed.assign(held->begin(), first);
    changed.emplace_back(location, label);
    changed.insert(changed.end(), last, held->end());
    held = std::make_shared<Held>(std::move(changed));
  }

  static SharedHeld joined(const SharedHeld& known, const SharedHeld& held) {
    if (known == held || std::includes(known->begin(), known->end(), held->begin(), held->end())) return known;
    if (std::includes(held->begin(), held->end(), known->begin(), known->end())) return held;
    Held both;
    both.reserve(known->size() + held->size());
    std::set_union(known->begin(), known->end(), held->begin(), held->end(), std::back_inserter(both));
    if (both.size() > kMostTargets) {
      // Past the limit only the unknown values are added, so that the sets stay small and the walk ends.
      both = *known;
      for (const auto& entry : *held) both.emplace_back(entry.first, kNone);
      std::sort(both.begin(), both.end());
      both.erase(std::unique(both.begin(), both.end()), both.end());
      if (both == *known) return known;
    }
    return std::make_shared<Held>(std::move(both));
  }

  void reach(uint32_t block, const SharedHeld& held) {
    SharedHeld& known = held_[block];
    SharedHeld both = known ? joined(known, held) : held;
    if (both == known) return;
    known = std::move(both);
    dirty_.push(block);
  }

  [[nodiscard]] bool names_watched(uint32_t index) const {
    constexpr Kinds kScalarResults = (either(File::Sgpr) | either(File::Vcc)) & kWriting;
    const Behaviour& behaviour = facts_.behaviour(index);
    if (!behaviour.is(Trait::salu) && (behaviour.shape.kinds & kScalarResults) == 0) return false;
    for (const Access& access : facts_.accesses(index)) {
      for (unsigned at = access.first; at < std::min<unsigned>(access.first + access.count, kFirstVgpr); ++at) {
        if (watched_[at]) return true;
      }
    }
    return false;
  }

  [[nodiscard]] bool computes_from_label(uint32_t index, const Held& held) const {
    if (!facts_.opcode(index).is(Trait::salu) || facts_.operands(index).size() < 3) return false;
    return std::any_of(held.begin(), held.end(), [&](const auto& entry) {
      return entry.second != kNone && in_code_[entry.second] && touches(facts_.accesses(index), entry.first, false);
    });
  }

  void step(uint32_t index, SharedHeld& held) {
    if (!names_watched(index)) return;
    const auto* site = std::upper_bound(sites_.data(), sites_.data() + sites_.size(), index,
                                        [](uint32_t at, const AddressSite& one) { return at < one.span.first; });
    site = site == sites_.data() ? nullptr : site - 1;
    if (site != nullptr && std::count(site->sums.begin(), site->sums.end(), index) != 0) return;
    passes_label_ |= computes_from_label(index, *held);
    for (const Access& access : facts_.accesses(index)) {
      if (!access.writes || access.first >= kFirstVgpr) continue;
      for (Location location = access.first; location < access.first + access.count; ++location) {
        const bool is_site = site != nullptr && site->span.first == index && location == access.first;
        if (watched_[location]) assign(held, location, is_site ? site->label : kNone);
      }
    }
  }

  void leave(Block& block, SharedHeld& held) const {
    const Location through = register_in(facts_.accesses(block.end - 1), false);
    const bool calls = facts_.opcode(block.end - 1).is(Trait::call);
    std::vector<uint32_t>& targets = calls ? block.callees : block.successors;
    targets.clear();
    bool unknown = false;
    bool external = false;
    for (const auto& [location, label] : *held) {
      if (location != through) continue;
      if (flow_.block_of(label) != kNone) targets.push_back(flow_.block_of(label));
      unknown |= label == kNone;
      external |= label != kNone && flow_.block_of(label) == kNone;
    }
    if (!calls) {
      block.exit = unknown || targets.empty() ? Block::Exit::Indirect : Block::Exit::Successors;
      // A long branch's address is spent. Forgetting it keeps the sets small.
      assign(held, through, kNone);
    } else if (unknown || external == !targets.empty()) {
      block.exit = Block::Exit::UnknownCall;
    } else {
      block.exit = external ? Block::Exit::External : Block::Exit::Call;
    }
  }

  void visit(uint32_t number) {
    Block& block = blocks_[number];
    SharedHeld held = held_[number];
    for (uint32_t index = block.begin; index + 1 < block.end; ++index) step(index, held);
    if (std::binary_search(waiting_.begin(), waiting_.end(), number)) leave(block, held);
    step(block.end - 1, held);
    for (const uint32_t next : block.successors) reach(next, held);
    for (const uint32_t next : block.callees) reach(next, held);
  }

  const Facts& facts_;
  const ControlFlow& flow_;
  std::span<const AddressSite> sites_;
  std::span<Block> blocks_;
  std::bitset<kFirstVgpr> watched_;
  std::vector<uint32_t> waiting_;  // the blocks whose targets are sought
  std::vector<SharedHeld> held_;   // null until the block is reached
  std::priority_queue<uint32_t, std::vector<uint32_t>, std::greater<>> dirty_;
  std::vector<bool> in_code_;
  bool passes_label_ = false;
};

}  // namespace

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
  std::vector<AddressSite> sites;
  for (uint32_t index = 0; index < facts.size(); ++index) {
    if (facts.opcode(index).is(Trait::get_pc)) sites.push_back(read_site(facts, index, in_code));
  }
  return sites;
}

bool follow_addresses(const Facts& facts, const ControlFlow& flow, std::span<const AddressSite> sites,
                      std::span<Block> blocks) {
  return AddressFlow(facts, flow, sites, blocks).run();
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
