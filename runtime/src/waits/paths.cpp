#include "waits/paths.hpp"

#include <algorithm>
#include <numeric>

#include "waits/facts.hpp"

namespace wavesmith {
namespace {

// Calls nested deeper, or whose copies would outgrow the program by more, count as unknown. That keeps time linear.
constexpr unsigned kDeepestCall = 16;
constexpr size_t kGrowth = 32;
constexpr size_t kFreeGrowth = 1U << 20U;

using Edge = std::pair<uint32_t, uint32_t>;

// Compiled functions begin by waiting for everything. If all here do, a call may be trusted to reach one like them.
bool all_functions_wait(const Facts& facts, const ControlFlow& flow) {
  size_t functions = 0;
  size_t waiting = 0;
  for (const Block& block : flow.blocks()) {
    const uint32_t first = block.starts_function ? first_instruction(facts, block) : block.end;
    if (first == block.end) continue;
    ++functions;
    const Wait wait = facts.opcode(first).is(Trait::wait) ? facts.wait(first) : Wait();
    waiting += std::count(wait.counts.begin(), wait.counts.end(), 0) > 1 ? 1 : 0;
  }
  return waiting != 0 && waiting + flow.kernels().size() >= functions;
}

class Builder {
 public:
  Builder(const Facts& facts, const ControlFlow& flow)
      : blocks_(flow.blocks()),
        outer_(blocks_.size(), kNone),
        inner_(blocks_.size(), kNone),
        reached_(blocks_.size()),
        room_(facts.size() * kGrowth + kFreeGrowth),
        unknown_call_(all_functions_wait(facts, flow) ? Paths::Leave::External : Paths::Leave::Unknown) {}

  void add_root(uint32_t block, Paths::Start start) {
    const uint32_t first = nodes.size();
    const uint32_t root = node_of(block, outer_, 0);
    nodes[root].start = start;
    expand(first, {.returns = start == Paths::Start::Function});
    while (!calls_.empty()) {
      const Call call = calls_.back();
      calls_.pop_back();
      copy_callees(call);
    }
  }
  [[nodiscard]] bool reached(uint32_t block) const { return reached_[block]; }

  std::vector<Paths::Node> nodes;
  std::vector<Edge> edges;

 private:
  struct Call {
    uint32_t from = kNone;
    uint32_t back = kNone;
    unsigned depth = 0;
    bool returns = false;
  };

  // A copy's nodes are numbered from `first`, so older entries of `known` belong to other copies.
  uint32_t node_of(uint32_t block, std::vector<uint32_t>& known, uint32_t first) {
    if (known[block] == kNone || known[block] < first) {
      known[block] = nodes.size();
      nodes.push_back({block});
      reached_[block] = true;
      room_ -= std::min<size_t>(room_, blocks_[block].end - blocks_[block].begin);
    }
    return known[block];
  }

  void copy_callees(const Call& call) {
    if (call.depth > kDeepestCall || room_ == 0) {
      nodes[call.from].leave = unknown_call_;
      if (call.back != kNone) edges.emplace_back(call.from, call.back);
      return;
    }
    const uint32_t first = nodes.size();
    for (const uint32_t callee : blocks_[nodes[call.from].block].callees) {
      edges.emplace_back(call.from, node_of(callee, inner_, first));
    }
    expand(first, call);
  }

  void expand(uint32_t first, const Call& call) {
    const bool is_copy = call.from != kNone;
    for (uint32_t node = first; node < nodes.size(); ++node) {
      const Block& block = blocks_[nodes[node].block];
      uint32_t next = kNone;
      for (const uint32_t successor : block.successors) {
        next = is_copy ? node_of(successor, inner_, first) : node_of(successor, outer_, 0);
        if (block.exit != Block::Exit::Call) edges.emplace_back(node, next);
      }
      Paths::Leave& leave = nodes[node].leave;
      if (block.exit == Block::Exit::Call) calls_.push_back({node, next, call.depth + 1});
      if (block.exit == Block::Exit::External) leave = Paths::Leave::External;
      if (block.exit == Block::Exit::UnknownCall) leave = unknown_call_;
      if (block.exit != Block::Exit::Indirect) continue;
      if (!is_copy) leave = call.returns ? Paths::Leave::Return : Paths::Leave::Unknown;
      if (call.back != kNone) edges.emplace_back(node, call.back);
    }
  }

  std::span<const Block> blocks_;
  std::vector<uint32_t> outer_;
  std::vector<uint32_t> inner_;
  std::vector<bool> reached_;
  std::vector<Call> calls_;
  size_t room_;
  Paths::Leave unknown_call_;
};

void add_roots(const Facts& facts, const ControlFlow& flow, Builder& builder) {
  const std::span<const Block> blocks = flow.blocks();
  const auto add = [&](uint32_t block) {
    if (builder.reached(block) || first_instruction(facts, blocks[block]) == blocks[block].end) return;
    const Paths::Start plain = flow.kernels().empty() ? Paths::Start::Fragment : Paths::Start::Clean;
    builder.add_root(block, blocks[block].starts_function ? Paths::Start::Function : plain);
  };
  for (const Kernel& kernel : flow.kernels()) {
    if (flow.block_of(kernel.entry) != kNone) builder.add_root(flow.block_of(kernel.entry), Paths::Start::Clean);
  }
  if (flow.kernels().empty() && !blocks.empty()) add(0);
  // Functions come before other code, so that padding never seems to fall through into one.
  for (uint32_t block = 0; block < blocks.size(); ++block) {
    if (blocks[block].starts_function) add(block);
  }
  for (uint32_t block = 0; block < blocks.size(); ++block) add(block);
}

// Sorts edges by their origin, and gives where each node's begin.
std::vector<uint32_t> index_edges(const std::vector<Edge>& edges, size_t nodes, std::vector<uint32_t>& targets) {
  std::vector<uint32_t> first(nodes + 2);
  for (const auto& [from, to] : edges) ++first[from + 2];
  std::partial_sum(first.begin(), first.end(), first.begin());
  targets.resize(edges.size());
  for (const auto& [from, to] : edges) targets[first[from + 1]++] = to;
  return first;
}

}  // namespace

uint32_t first_instruction(const Facts& facts, const Block& block) {
  uint32_t index = block.begin;
  while (index < block.end && !facts.is_machine(index)) ++index;
  return index;
}

uint32_t Paths::end_of_region(uint32_t begin) const {
  uint32_t end = begin + 1;
  for (uint32_t node = begin; node < end; ++node) end = std::max(end, nodes_[node].cycle_end);
  return end;
}

Paths::Paths(const Facts& facts) : flow(facts) {
  Builder builder(facts, flow);
  add_roots(facts, flow, builder);
  const uint32_t count = builder.nodes.size();
  first_edge_ = index_edges(builder.edges, count, edges_);

  std::vector<uint32_t> rank(count, kNone);
  std::vector<Edge> stack;  // a node, and how many of its successors are left
  uint32_t unranked = count;
  const auto enter = [&](uint32_t node) {
    if (rank[node] != kNone) return;
    rank[node] = 0;
    stack.emplace_back(node, successors(node).size());
  };
  for (uint32_t root = 0; root < count; ++root) {
    for (enter(root); !stack.empty();) {
      auto& [node, left] = stack.back();
      if (left != 0) {
        enter(successors(node)[--left]);
      } else {
        rank[node] = --unranked;
        stack.pop_back();
      }
    }
  }

  nodes_.resize(count);
  for (uint32_t node = 0; node < count; ++node) nodes_[rank[node]] = builder.nodes[node];
  std::vector<bool> entered(count);
  for (auto& [from, to] : builder.edges) {
    from = rank[from];
    to = rank[to];
    nodes_[to].is_join = entered[to] || to <= from || nodes_[to].start != Start::No;
    entered[to] = true;
    if (to <= from) nodes_[to].cycle_end = std::max(nodes_[to].cycle_end, from + 1);
  }
  first_edge_ = index_edges(builder.edges, count, edges_);
}

}  // namespace wavesmith
