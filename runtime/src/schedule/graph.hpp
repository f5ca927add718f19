// The dependence graph of a stretch of code, with what each instruction costs.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "schedule/buffers.hpp"
#include "waits/facts.hpp"
#include "wavesmith/costs.hpp"

namespace wavesmith {

// Memory is never as the model says, so everything is timed twice. The usual clock has the databases' figures. On the
// quick one LDS answers four times as soon and no other SIMD competes for a pipe, much as if other waves hid the delay.
struct Time {
  int32_t usual = 0;
  int32_t quick = 0;

  friend constexpr Time operator+(Time a, Time b) { return {a.usual + b.usual, a.quick + b.quick}; }
  friend constexpr Time operator-(Time a, Time b) { return {a.usual - b.usual, a.quick - b.quick}; }
  friend constexpr bool operator==(Time, Time) = default;
};
constexpr Time both(int32_t cycles) { return {cycles, cycles}; }
constexpr Time later(Time a, Time b) { return {std::max(a.usual, b.usual), std::max(a.quick, b.quick)}; }
constexpr bool no_later(Time a, Time b) { return a.usual <= b.usual && a.quick <= b.quick; }

// Entries [begin, end) of Program::code, which are timed as if they ran straight through.
struct Stretch {
  uint32_t begin = 0;
  uint32_t end = 0;
  bool loop = false;  // an innermost one, timed in its steady state
};

// Covers the program. Longer code is cut at kLongestStretch, which keeps time linear and the graphs in the cache.
constexpr uint32_t kLongestStretch = 8192;
std::vector<Stretch> stretches(const ControlFlow& flow);

// An entry's index within its stretch.
using NodeId = uint16_t;
constexpr NodeId kNoNode = UINT16_MAX;

// An edge from a node that is not earlier than its target comes from the trip before.
struct Edge {
  enum class Kind : uint8_t {
    Order,
    LastTrip,     // an earlier memory access, of which only the last trip's run must be complete
    Accumulator,  // a matrix instruction's result, which the next one can take early
    Result,       // for a memory access, also that it is complete
  };

  NodeId from;
  Kind kind;
  uint8_t wait_states;  // instructions that a hazard wants in between
};

struct Node {
  Time hold;
  Time busy;
  Time latency;
  uint32_t first_input = 0;
  uint32_t input_count = 0;
  uint16_t blocks_vector = 0;
  CounterSet counters = 0;
  CounterSet unordered = 0;
  Pipe pipe = Pipe::Scalar;
  uint8_t wait_states = 0;  // how many instructions it counts as
  bool fixed = true;        // nothing crosses it
  bool work = false;        // neither padding nor a label or directive
  bool wait = false;
};

struct Graph {
  Stretch stretch;
  std::vector<Node> nodes;
  std::vector<Edge> edges;

  [[nodiscard]] NodeId size() const { return static_cast<NodeId>(nodes.size()); }
  [[nodiscard]] std::span<const Edge> inputs(NodeId node) const {
    return {edges.data() + nodes[node].first_input, nodes[node].input_count};
  }
};

// Works like the hardware's own bookkeeping: it walks the code, and remembers who last touched each location.
class GraphBuilder {
 public:
  // Hazards are left out where no-ops are in place already, or do not matter.
  enum Hazards : bool { kWithoutHazards, kWithHazards };
  GraphBuilder(const Facts& facts, const ControlFlow& flow, const Obligations& obligations = {},
               Hazards hazards = kWithoutHazards);

  // Valid until the next call.
  const Graph& build(const Stretch& stretch);

 private:
  static constexpr uint32_t kEnd = UINT32_MAX;
  struct Holder {
    NodeId writer = kNoNode;
    NodeId other_half = kNoNode;  // who wrote the rest, if `writer` loaded only a half
    Half half = Half::Whole;
    uint32_t readers = kEnd;  // a list in readers_
  };
  struct Reader {
    NodeId node;
    uint32_t next;
  };
  struct Instance {
    NodeId node = kNoNode;
    uint16_t trip = 0;
  };
  struct Completed {
    Instance operation;
    BufferSet buffers = 0;
    MemoryUse use;
  };

  void add_node();
  void add_registers(const Opcode& opcode, std::span<const Access> used);
  void add_memory(uint32_t index);
  void add_barrier(uint32_t index);
  void add_wait(const Wait& wait);
  void await_owed();
  void take_obligations();
  void require_complete(Instance operation);
  void finish_inputs();

  void read(Location location);
  template <typename KindOf>
  void write(Location location, KindOf kind_of);
  void await(Instance operation);
  void depend(NodeId from, Edge::Kind kind);

  const Facts& facts_;
  const Program& program_;
  const ControlFlow& flow_;
  const Buffers buffers_;
  Hazards hazards_;
  std::vector<Obligations::Completion> completions_;  // both by `before`
  std::vector<Obligations::Inherited> inherited_;
  std::vector<bool> near_raw_code_;
  std::vector<bool> starts_block_;
  std::vector<bool> completed_in_block_;
  CounterSet counted_on_;
  size_t next_completion_ = 0;
  size_t next_inherited_ = 0;

  Graph graph_;
  uint16_t trip_ = 0;
  NodeId current_ = 0;
  NodeId region_ = 0;  // the first node since the last fixed one
  std::vector<Holder> holders_;
  std::vector<Reader> readers_;
  std::vector<uint32_t> edge_from_;  // the current node's edge from each node, if it has one
  NodeId last_vector_access_ = kNoNode;
  std::array<std::vector<Instance>, kMaxCounters> counted_;
  std::array<size_t, kMaxCounters> counted_before_block_{};
  std::array<NodeId, kMaxCounters> last_in_flight_{};  // at the block's end
  std::vector<Instance> owed_;                         // what must be complete at the next barrier or fixed node
  std::array<Completed, kSpaces> completed_read_;
  std::vector<Completed> completed_writes_;  // the last of each kind, which follows the others
};

}  // namespace wavesmith
