#include "lower/live_flags.hpp"

#include <numeric>
#include <ranges>
#include <set>

#include "waits/addresses.hpp"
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

// The nodes that leave for an address that no label explains, other than those that return through a call's register.
std::vector<uint32_t> blind_jumps(const Program& program, const Paths& paths) {
  const auto register_of = [&](const Block& block, bool written) {
    return register_in(accesses(program.target(), program.code[block.end - 1]), written);
  };
  std::set<Location> links;
  for (const Block& block : paths.flow.blocks()) {
    if (block.exit == Block::Exit::Call || block.exit == Block::Exit::UnknownCall)
      links.insert(register_of(block, true));
  }
  std::vector<uint32_t> found;
  for (const auto& [number, node] : std::views::enumerate(paths.nodes())) {
    const Block& block = paths.block(node);
    const bool may_jump = block.exit == Block::Exit::Indirect && node.leave != Paths::Leave::Return;
    if (block.exit == Block::Exit::UnknownCall || (may_jump && !links.contains(register_of(block, false))))
      found.push_back(number);
  }
  return found;
}

// Past the nodes come hubs without code. They join the calls that Paths does not follow, in a linear count of edges.
std::vector<std::vector<uint32_t>> find_predecessors(const Program& program, const Paths& paths) {
  const uint32_t any_return = paths.nodes().size();
  const uint32_t any_entry = any_return + 1;
  const auto any_copy_of = [&](uint32_t block) { return any_entry + 1 + block; };
  std::vector<std::vector<uint32_t>> predecessors(any_copy_of(paths.flow.blocks().size()));

  const std::vector<uint32_t> blind = blind_jumps(program, paths);
  predecessors[any_return] = predecessors[any_entry] = blind;
  for (const auto& [number, node] : std::views::enumerate(paths.nodes())) {
    const Block& block = paths.block(node);
    // After a blind jump, a function may return from code that lies outside its copy.
    const bool is_lost_call = block.exit == Block::Exit::UnknownCall ||
                              (block.exit == Block::Exit::Call && (node.leave != Paths::Leave::No || !blind.empty()));
    if (block.exit == Block::Exit::Indirect) predecessors[any_return].push_back(number);
    if (paths.is_entered_from_outside(node) && (block.starts_function || node.block != 0))
      predecessors[number].push_back(any_entry);
    predecessors[number].push_back(any_copy_of(node.block));
    for (const uint32_t next : paths.successors(number)) predecessors[next].push_back(number);
    if (!is_lost_call) continue;
    for (const uint32_t callee : block.callees) predecessors[any_copy_of(callee)].push_back(number);
    for (const uint32_t back : block.successors) predecessors[any_copy_of(back)].push_back(any_return);
  }
  return predecessors;
}

}  // namespace

std::vector<Flags> live_flags(const Program& program, const Paths& paths) {
  const std::span<const Paths::Node> nodes = paths.nodes();
  const std::vector<std::vector<uint32_t>> predecessors = find_predecessors(program, paths);
  // A node comes up again only when it gains a flag, so four times at most.
  std::vector<Flags> after(program.code.size());
  std::vector<Flags> at_end(predecessors.size());
  std::vector<uint32_t> work(nodes.size());
  std::ranges::iota(work, 0);
  while (!work.empty()) {
    const uint32_t node = work.back();
    work.pop_back();
    const Flags live =
        node >= nodes.size() ? at_end[node] : walk_back(program, paths.block(nodes[node]), at_end[node], after);
    for (const uint32_t before : predecessors[node]) {
      if ((live & ~at_end[before]) != 0) work.push_back(before);
      at_end[before] |= live;
    }
  }
  return after;
}

}  // namespace wavesmith::lowering
