#include "waits/branches.hpp"

#include <algorithm>
#include <map>

namespace wavesmith {
namespace {

using Registers = std::bitset<kFirstVgpr>;

void add_writes(const Facts& facts, uint32_t index, Registers& written) {
  constexpr Kinds kScalar = kWriting & ~(either(File::Vgpr) | either(File::Agpr) | either(File::Lds));
  if (facts.is_directive(index, DirectiveKind::Data)) written.set();
  if ((facts.behaviour(index).shape.kinds & kScalar) == 0) return;
  for (const Use& use : facts.uses(index)) {
    if (!use.writes() || use.first >= kFirstVgpr) continue;
    for (unsigned part = 0; part < use.count; ++part) written[(use.first + part) % kFirstVgpr] = true;
  }
}

// Either a comparison of two operands, or whether a function of them equals a constant. Opcode 0 gives the first.
struct Test {
  uint16_t opcode;
  Operand a;
  Operand b;
  uint32_t constant = 0;

  [[nodiscard]] auto key() const {
    return std::tuple(opcode, a.kind, int64_t{a.value}, b.kind, int64_t{b.value}, constant);
  }
  friend bool operator<(const Test& one, const Test& other) { return one.key() < other.key(); }

  [[nodiscard]] Registers read() const {
    Registers found;
    for (const Operand& operand : {a, b}) {
      for (int64_t part = 0; operand.kind == Operand::Kind::Sgpr && part < operand.count; ++part)
        found.set((operand.value + part) % kFirstVgpr);
    }
    return found;
  }
};

bool is_plain(const Operand& operand) {
  return operand.flags == 0 && (operand.kind == Operand::Kind::Sgpr || operand.kind == Operand::Kind::Integer);
}

// An instruction with its last two operands, if it has `count` and all are plain.
std::optional<Test> sources_of(const Facts& facts, uint32_t index, size_t count) {
  const std::span<const Operand> operands = facts.operands(index);
  if (operands.size() != count || !std::all_of(operands.begin(), operands.end(), is_plain)) return std::nullopt;
  return Test{facts.behaviour(index).shape.opcode, operands[count - 2], operands[count - 1]};
}

bool is_register_and_number(const Test& test) {
  return test.a.kind == Operand::Kind::Sgpr && test.b.kind == Operand::Kind::Integer;
}

// Follows a register that is compared with a constant back through the arithmetic before `index`. Gives the earliest
// form of the test whose registers keep their values to the end of the block. `written` is from `index` on.
std::optional<Test> trace(const Facts& facts, const Block& block, uint32_t index, Test test, Registers written) {
  std::optional<Test> earliest;
  while (test.opcode == 0 && index-- > block.begin) {
    Registers writes;
    add_writes(facts, index, writes);
    written |= writes;
    if (!writes[test.a.value % kFirstVgpr]) continue;
    const auto& is = facts.behaviour(index).patterns;
    const std::optional<Test> sources = sources_of(facts, index, 3);
    if (!sources || facts.behaviour(index).shape.opcode == 0) break;
    if (is[facts.rules.integer_function]) {
      test = {sources->opcode, sources->a, sources->b, test.constant};
    } else if ((is[facts.rules.sum] || is[facts.rules.difference]) && is_register_and_number(*sources)) {
      const auto term = static_cast<uint32_t>(sources->b.value);
      test = {0, sources->a, off(), is[facts.rules.sum] ? test.constant - term : test.constant + term};
    } else {
      break;
    }
    if ((test.read() & written).none()) earliest = test;
  }
  return earliest;
}

// For each test: the blocks that branch on it, and whether they leave when it holds.
using Places = std::map<Test, std::vector<std::pair<uint32_t, bool>>>;

// `written` is from the comparison on.
void add_tests(const Facts& facts, const ControlFlow& flow, uint32_t number, uint32_t comparison,
               const Registers& written, Places& places) {
  const Block& block = flow.blocks()[number];
  std::optional<Test> test = sources_of(facts, comparison, 2);
  if (!test) return;
  const auto& is = facts.behaviour(comparison).patterns;
  bool if_true = facts.behaviour(block.end - 1).is(Trait::taken_if_set);
  if ((is[facts.rules.equal] || is[facts.rules.unequal]) && is_register_and_number(*test)) {
    if_true ^= is[facts.rules.unequal];
    test = {0, test->a, off(), static_cast<uint32_t>(test->b.value)};
    if (const auto earlier = trace(facts, block, comparison, *test, written))
      places[*earlier].emplace_back(number, if_true);
  }
  if ((test->read() & written).none()) places[*test].emplace_back(number, if_true);
}

// Such a jump may land on any label, whatever the tests before that label gave.
bool has_unknown_jump(const Paths& paths) {
  return std::any_of(paths.nodes().begin(), paths.nodes().end(), [&](const Paths::Node& node) {
    return node.leave == Paths::Leave::Unknown && paths.block(node).exit == Block::Exit::Indirect;
  });
}

}  // namespace

Branches::Branches(const Facts& facts, const Paths& paths)
    : taken_(paths.flow.blocks().size()), written_(taken_.size()), spoils_(taken_.size()), read_(1) {
  if (has_unknown_jump(paths)) return;
  Places places;
  for (uint32_t number = 0; number < taken_.size(); ++number) {
    const Block& block = paths.flow.blocks()[number];
    Registers& written = written_[number];
    const bool branches = block.successors.size() == 2 && facts.behaviour(block.end - 1).is(Trait::scc_branch);
    for (uint32_t index = block.end; index-- > block.begin;) {
      const bool decides = branches && !written[kScc] && facts.behaviour(index).is(Trait::compare);
      add_writes(facts, index, written);
      if (decides) add_tests(facts, paths.flow, number, index, written, places);
    }
    if (block.exit != Block::Exit::Successors) written.set();
  }
  Registers tested;
  for (const auto& [test, blocks] : places) {
    if (blocks.size() < 2 || read_.size() > UINT16_MAX / 2) continue;
    for (const auto& [block, if_true] : blocks) taken_[block].learn(Outcomes(read_.size() * 2 + unsigned{if_true}));
    tested |= read_.emplace_back(test.read());
  }
  for (size_t number = 0; number < spoils_.size(); ++number) spoils_[number] = (written_[number] & tested).any();
}

}  // namespace wavesmith
