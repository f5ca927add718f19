#include "lower/live_flags.hpp"

#include <numeric>

#include "wavesmith/access.hpp"

namespace wavesmith::lowering {
namespace {

Flags flags_of(const Access& access) {
  const auto has = [&](Location location, Flags flag) {
    return location >= access.first && location < access.first + access.count ? flag : 0;
  };
  return static_cast<Flags>(has(kScc, kSccFlag) | has(kVcc, kVccLowFlag) | has(kVcc + 1, kVccHighFlag));
}

// Takes the flags live after a block to those live before it, and adds each entry's to `after`.
Flags walk_back(const Program& program, const Block& block, Flags live, std::vector<Flags>& after) {
  for (uint32_t at = block.end; at-- > block.begin;) {
    after[at] |= live;
    if (!program.code[at].is_machine()) continue;
    const Accesses all = accesses(program.target(), program.code[at]);
    for (const Access& access : all) live &= access.writes ? ~flags_of(access) : live;
    for (const Access& access : all) live |= access.reads ? flags_of(access) : 0;
  }
  return live;
}

}  // namespace

std::vector<Flags> live_flags(const Program& program, const Paths& paths) {
  const std::span<const Paths::Node> nodes = paths.nodes();
  // One more node stands between every return and the code after each call that was not followed.
  const uint32_t any_return = nodes.size();
  std::vector<std::vector<uint32_t>> predecessors(nodes.size() + 1);
  for (uint32_t node = 0; node < nodes.size(); ++node) {
    const Block::Exit exit = paths.block(nodes[node]).exit;
    const bool is_lost_call =
        exit == Block::Exit::UnknownCall || (exit == Block::Exit::Call && nodes[node].leave != Paths::Leave::No);
    if (exit == Block::Exit::Indirect) predecessors[any_return].push_back(node);
    for (const uint32_t next : paths.successors(node)) {
      predecessors[next].push_back(node);
      if (is_lost_call) predecessors[next].push_back(any_return);
    }
  }

  // A node comes up again only when it gains a flag, so four times at most.
  std::vector<Flags> after(program.code.size());
  std::vector<Flags> at_end(predecessors.size());
  std::vector<uint32_t> work(nodes.size());
  std::ranges::iota(work, 0);
  while (!work.empty()) {
    const uint32_t node = work.back();
    work.pop_back();
    const Flags live =
        node == any_return ? at_end[node] : walk_back(program, paths.block(nodes[node]), at_end[node], after);
    for (const uint32_t before : predecessors[node]) {
      if ((live & ~at_end[before]) != 0) work.push_back(before);
      at_end[before] |= live;
    }
  }
  return after;
}

}  // namespace wavesmith::lowering
