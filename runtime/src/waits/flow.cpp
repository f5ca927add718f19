#include "wavesmith/flow.hpp"

#include <algorithm>
#include <optional>

#include "program/room.hpp"
#include "waits/addresses.hpp"
#include "waits/facts.hpp"
#include "waits/paths.hpp"

namespace wavesmith {
namespace {

// Hardware that preloads a kernel's arguments starts it this far in.
constexpr int64_t kPreloadEntry = 256;

// Each branch by a number, with the entry that it reaches; kNone if that cannot be told.
std::vector<Span> find_counted_branches(const Facts& facts, ByteOffsets& offsets) {
  std::vector<Span> found;
  for (uint32_t index = 0; index < facts.size(); ++index) {
    const Opcode& opcode = facts.opcode(index);
    if (!leaves_block(opcode) || opcode.is(Trait::end)) continue;
    if (facts.operands(index).empty()) continue;
    if (facts.target(index) != kNone) {
      if (is_long_jump(opcode) && !lands_on_label(facts, index)) found.emplace_back(index, kNone);
      continue;
    }
    const Operand& last = facts.operands(index).back();
    if (last.kind == Operand::Kind::Integer) {
      const int64_t bytes =
          is_long_jump(opcode) ? static_cast<int32_t>(last.value) : 4 * static_cast<int16_t>(last.value);
      found.emplace_back(index, offsets.find(index + 1, bytes));
    } else if (last.kind == Operand::Kind::Expression) {
      const std::optional<int64_t> bytes = bytes_from_here(facts.program, last);
      found.emplace_back(index, bytes ? offsets.find(index, *bytes) : kNone);
    } else if (facts.behaviour(index).patterns[facts.rules.relative_jump]) {
      found.emplace_back(index, kNone);
    }
  }
  return found;
}

// The code whose size a distance relies on. That is all of it, if the distance leads to no known place.
Span span_between(const Program& program, uint32_t from, uint32_t to) {
  return to == kNone ? Span(0, program.code.size()) : Span(std::min(from, to), std::max(from + 1, to));
}

Span span_of(const Program& program, const AddressSite& site, ByteOffsets& offsets) {
  const uint32_t read = site.span.first;
  if (!site.is_understood) return span_between(program, read, kNone);
  if (site.is_labelled) return site.span;
  if (site.label != kNone || site.offsets.size() != 1 || site.offsets[0].kind != Operand::Kind::Integer)
    return span_between(program, read, kNone);
  // The number may be added or subtracted.
  const int64_t bytes = static_cast<int32_t>(site.offsets[0].value);
  const uint32_t other = offsets.find(read + 1, -bytes);
  const Span added = span_between(program, read, offsets.find(read + 1, bytes));
  const Span subtracted = other == kNone ? added : span_between(program, read, other);
  return {std::min(added.first, subtracted.first), std::max(added.second, subtracted.second)};
}

// Code that simply runs on at the second entry has no prologue.
std::optional<Prologue> find_prologue(const Program& program, uint32_t begin, uint32_t end) {
  if (end == kNone) {
    // Padding written as data cannot be measured, nor given up.
    const auto first = program.code.begin() + begin;
    const auto last = first + std::min<int64_t>(kPreloadEntry / 4, program.code.end() - first);
    const auto data = std::find_if(
        first, last, [&](const Instruction& entry) { return is_directive(program, entry, DirectiveKind::Data); });
    const auto index = static_cast<uint32_t>(data - program.code.begin());
    return data == last ? std::nullopt : std::optional(Prologue{begin, index, index});
  }
  uint32_t padding = end;
  while (padding > begin && opcode_of(program.target(), program.code[padding - 1]).is(Trait::nop)) --padding;
  const bool is_skipped = padding > begin && opcode_of(program.target(), program.code[padding - 1]).is(Trait::jump);
  if (!is_skipped && padding == end) return std::nullopt;
  return Prologue{begin, is_skipped ? padding : end, end};
}

// `target` is the block that the last instruction names, if it names one.
void link(Block& block, const Opcode& opcode, uint32_t next, uint32_t target, bool is_external) {
  if (!opcode.is(Trait::jump) && !opcode.is(Trait::end) && next != kNone) block.successors.push_back(next);
  if (opcode.is(Trait::call)) {
    if (target != kNone) block.callees.push_back(target);
    block.exit = target != kNone ? Block::Exit::Call : is_external ? Block::Exit::External : Block::Exit::UnknownCall;
  } else if (opcode.is(Trait::jump) || opcode.is(Trait::branch)) {
    if (target == kNone) block.exit = Block::Exit::Indirect;
    if (target != kNone && (block.successors.empty() || target != next)) block.successors.push_back(target);
  }
}

}  // namespace

ControlFlow::ControlFlow(const Program& program) : ControlFlow(Facts(program)) {}

ControlFlow::ControlFlow(const Facts& facts) : kernels_(facts.program.kernels()) {
  const Program& program = facts.program;
  ByteOffsets offsets(program);
  const std::vector<Span> counted = find_counted_branches(facts, offsets);
  const std::vector<AddressSite> sites = find_address_sites(facts);
  std::vector<bool> starts(program.code.size());
  std::vector<Span> spans;
  for (const auto& [from, to] : counted) {
    if (to != kNone) starts[to] = true;
    spans.push_back(span_between(program, from, to));
  }
  cut(facts, starts);

  const auto block_at = [&](uint32_t index) -> uint32_t {
    if (index == kNone) return kNone;
    return std::partition_point(blocks_.begin(), blocks_.end(),
                                [&](const Block& block) { return block.end <= index; }) -
           blocks_.begin();
  };
  auto next_counted = counted.begin();
  for (uint32_t number = 0; number < blocks_.size(); ++number) {
    Block& block = blocks_[number];
    const Opcode& opcode = facts.opcode(block.end - 1);
    const SymbolId label = facts.target(block.end - 1);
    const bool is_counted = next_counted != counted.end() && next_counted->first == block.end - 1;
    const uint32_t target = is_counted ? block_at(next_counted++->second) : block_of(label);
    link(block, opcode, number + 1 < blocks_.size() ? number + 1 : kNone, target, label != kNone);
  }
  if (!follow_addresses(facts, *this, sites, blocks_)) spans.push_back(span_between(program, 0, kNone));
  find_loops();

  for (const AddressSite& site : sites) spans.push_back(span_of(program, site, offsets));
  pin(program, std::exchange(spans, {}));
  sums_.resize(facts.size());
  for (const AddressSite& site : sites) {
    for (const uint32_t sum : site.sums) sums_[sum] = true;
  }
  for (const Kernel& kernel : kernels_) {
    if (kernel.kernarg_preload_length == 0 || block_of(kernel.entry) == kNone) continue;
    const uint32_t begin = first_instruction(facts, blocks_[block_of(kernel.entry)]);
    if (const std::optional<Prologue> prologue = find_prologue(program, begin, offsets.find(begin, kPreloadEntry))) {
      // Its padding is of no use if addresses within it matter too.
      if (std::count(pinned_.begin() + begin, pinned_.begin() + prologue->end, true) == 0)
        prologues_.push_back(*prologue);
      spans.emplace_back(begin, prologue->end);
    }
  }
  std::sort(prologues_.begin(), prologues_.end(),
            [](const Prologue& a, const Prologue& b) { return a.begin < b.begin; });
  pin(program, std::move(spans));
}

void ControlFlow::cut(const Facts& facts, const std::vector<bool>& starts) {
  const Program& program = facts.program;
  labels_.resize(program.symbol_count(), kNone);
  make_room(blocks_, 2 * facts.labels().size() + 1);
  auto next_label = facts.labels().begin();
  bool open = false;
  bool has_instruction = false;
  for (uint32_t index = 0; index < facts.size(); ++index) {
    const bool is_label = facts.is_label(index);
    if (!open || (has_instruction && (is_label || starts[index]))) {
      blocks_.push_back({.begin = index});
      has_instruction = false;
    }
    blocks_.back().end = index + 1;
    has_instruction |= facts.is_machine(index);
    open = !leaves_block(facts.opcode(index));
    if (!is_label) continue;
    const SymbolId label = *next_label++;
    labels_[label] = blocks_.size() - 1;
    blocks_.back().starts_function |= program.is_function(label);
  }
}

void ControlFlow::pin(const Program& program, std::vector<Span> spans) {
  pinned_.resize(program.code.size() + 1);
  std::sort(spans.begin(), spans.end());
  uint32_t index = 0;
  for (const auto& [begin, end] : spans) {
    for (index = std::max(index, begin); index < end; ++index) pinned_[index] = true;
  }
}

void ControlFlow::find_loops() {
  std::vector<uint32_t> last_of(blocks_.size(), kNone);
  for (uint32_t number = 0; number < blocks_.size(); ++number) {
    for (const uint32_t next : blocks_[number].successors) {
      if (next <= number) last_of[next] = number;
    }
  }
  std::vector<uint32_t> around;
  for (uint32_t number = 0; number < blocks_.size(); ++number) {
    while (!around.empty() && loops_[around.back()].last < number) around.pop_back();
    if (last_of[number] != kNone) {
      if (!around.empty()) loops_[around.back()].innermost = false;
      around.push_back(loops_.size());
      loops_.push_back({number, last_of[number]});
    }
    if (!around.empty()) blocks_[number].loop = around.back();
  }
}

}  // namespace wavesmith
