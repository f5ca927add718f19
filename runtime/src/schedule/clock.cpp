#include "schedule/clock.hpp"

#include <numeric>

namespace wavesmith {

LowerBound lower_bound(const Graph& graph, const ChipModel& model) {
  LowerBound bound;
  std::array<Time, kPipes> busy;
  Time& vector = busy[static_cast<size_t>(Pipe::Vector)];
  for (const Node& node : graph.nodes) {
    if (!node.work) continue;
    bound.cycles = bound.cycles + both(model.slot);
    Time& own = busy[static_cast<size_t>(node.pipe)];
    own = own + node.busy;
    vector = vector + both(node.blocks_vector);
  }
  // From the matrix pipe down, so that it wins a tie with the vector pipe that it blocks.
  for (size_t pipe = kPipes; pipe-- > 0;) {
    if (busy[pipe].usual > bound.cycles.usual) {
      bound.by_issue = false;
      bound.pipe = static_cast<Pipe>(pipe);
    }
    bound.cycles = later(bound.cycles, busy[pipe]);
  }
  return bound;
}

std::vector<NodeId> given_order(const Graph& graph) {
  std::vector<NodeId> order(graph.size());
  std::ranges::iota(order, NodeId{0});
  return order;
}

}  // namespace wavesmith
