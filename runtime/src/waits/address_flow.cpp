// Follows labels' addresses through the program, to the jumps and calls that use them.
#include <algorithm>
#include <bitset>
#include <memory>
#include <queue>
#include <utility>

#include "waits/addresses.hpp"
#include "waits/facts.hpp"

namespace wavesmith {
namespace {

constexpr size_t kMostTargets = 256;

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
    if (!facts_.opcode(index).is(Trait::salu)) return false;
    const std::span<const Access> used = facts_.accesses(index);
    // With two operands it only copies or compares, unless it works in place.
    const bool has_two_sources = facts_.operands(index).size() >= 3;
    return std::any_of(held.begin(), held.end(), [&](const auto& entry) {
      return entry.second != kNone && in_code_[entry.second] && touches(used, entry.first, false) &&
             (has_two_sources || (touches(used, entry.first, true) && !leaves_block(facts_.opcode(index))));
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

bool follow_addresses(const Facts& facts, const ControlFlow& flow, std::span<const AddressSite> sites,
                      std::span<Block> blocks) {
  return AddressFlow(facts, flow, sites, blocks).run();
}

}  // namespace wavesmith
