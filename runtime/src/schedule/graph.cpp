#include "schedule/graph.hpp"

#include <bit>
#include <utility>

#include "waits/needs.hpp"
#include "waits/opaque.hpp"
#include "wavesmith/names.hpp"

namespace wavesmith {
namespace {

constexpr int32_t kQuickening = 4;

Edge::Kind order_only(NodeId /*earlier*/, bool /*wrote*/) { return Edge::Kind::Order; }

Node priced(const Cost& cost, const ChipModel& model, const Opcode& opcode) {
  Node node;
  node.pipe = cost.pipe;
  node.blocks_vector = cost.blocks_vector;
  node.wait_states = opcode.is(Trait::nop) ? cost.hold / model.slot : 1;
  node.hold = {cost.hold, std::min<int32_t>(cost.hold, node.wait_states * model.slot)};
  node.busy = both(cost.busy);
  node.latency = both(cost.latency);
  node.busy.quick /= model.pipes[static_cast<size_t>(cost.pipe)].shared_by;
  if (cost.pipe == Pipe::Lds) node.latency.quick /= kQuickening;
  node.work = !opcode.is(Trait::padding);
  node.wait = opcode.is(Trait::wait);
  node.fixed = !node.work || opcode.is(Trait::anchor);
  return node;
}

template <typename Obligation>
std::vector<Obligation> by_place(std::vector<Obligation> obligations) {
  std::stable_sort(obligations.begin(), obligations.end(),
                   [](const Obligation& a, const Obligation& b) { return a.before < b.before; });
  return obligations;
}

template <typename Obligation>
size_t first_from(const std::vector<Obligation>& obligations, uint32_t index) {
  return std::partition_point(obligations.begin(), obligations.end(),
                              [&](const Obligation& obligation) { return obligation.before < index; }) -
         obligations.begin();
}

// A wait that lets some operations stay in flight means what it did only while they keep their order.
CounterSet counted_on(const Facts& facts, const Obligations& obligations) {
  // Code that runs on past a fragment's end may hold any wait.
  const uint32_t end = end_of_code(facts.program);
  if (end != 0 && !leaves_block(facts.opcode(end - 1))) return UINT16_MAX;
  CounterSet counters = 0;
  for (const Obligations::Inherited& wait : obligations.inherited)
    counters |= wait.staying == 0 ? 0 : 1U << wait.counter;
  for (uint32_t index = 0; index < facts.size(); ++index) {
    if (!facts.opcode(index).is(Trait::wait)) continue;
    for_each_bit(facts.named(index),
                 [&](unsigned counter) { counters |= facts.wait(index).counts[counter] == 0 ? 0 : 1U << counter; });
  }
  return counters;
}

}  // namespace

std::vector<Stretch> stretches(const ControlFlow& flow) {
  std::vector<Stretch> found;
  uint32_t covered = 0;
  const auto cover = [&](uint32_t end) {
    for (; covered < end; covered = found.back().end)
      found.push_back({covered, std::min(end, covered + kLongestStretch)});
  };
  for (const Loop& loop : flow.loops()) {
    const Stretch body{flow.blocks()[loop.head].begin, flow.blocks()[loop.last].end, true};
    if (!loop.innermost || body.begin < covered || body.end - body.begin > kLongestStretch) continue;
    cover(body.begin);
    found.push_back(body);
    covered = body.end;
  }
  if (!flow.blocks().empty()) cover(flow.blocks().back().end);
  return found;
}

GraphBuilder::GraphBuilder(const Facts& facts, const ControlFlow& flow, const Obligations& obligations, Hazards hazards)
    : facts_(facts),
      program_(facts.program),
      flow_(flow),
      buffers_(facts),
      hazards_(hazards),
      completions_(by_place(obligations.completions)),
      inherited_(by_place(obligations.inherited)),
      near_raw_code_(near_raw_code(facts)),
      starts_block_(facts.size() + 1),
      completed_in_block_(facts.size()),
      counted_on_(counted_on(facts, obligations)) {
  for (const auto& completion : completions_) completed_in_block_[completion.operation] = true;
  for (const Block& block : flow.blocks()) starts_block_[block.begin] = true;
}

const Graph& GraphBuilder::build(const Stretch& stretch) {
  graph_.stretch = stretch;
  graph_.nodes.assign(stretch.end - stretch.begin, {});
  holders_.assign(kAllLocations, {});
  edge_from_.assign(graph_.size(), kEnd);
  readers_.clear();
  owed_.clear();
  for (auto& operations : counted_) operations.clear();
  counted_before_block_ = {};
  completed_read_ = {};
  completed_writes_.clear();
  last_vector_access_ = kNoNode;
  last_in_flight_.fill(kNoNode);
  // A loop's first trip only shows the second what it inherits.
  const uint16_t trips = stretch.loop ? 2 : 1;
  for (trip_ = 0; trip_ < trips; ++trip_) {
    graph_.edges.clear();
    next_completion_ = first_from(completions_, stretch.begin);
    next_inherited_ = first_from(inherited_, stretch.begin);
    region_ = 0;
    for (current_ = 0; current_ < graph_.size(); ++current_) add_node();
  }
  return graph_;
}

void GraphBuilder::add_node() {
  const uint32_t index = graph_.stretch.begin + current_;
  const Instruction& instruction = program_.code[index];
  const Target& target = program_.target();
  Node& node = graph_.nodes[current_];
  take_obligations();
  if (instruction.is_machine()) {
    const Opcode& opcode = facts_.opcode(index);
    const std::span<const Access> used = facts_.accesses(index);
    node = priced(cost_of(target, instruction, used), chip_model(*target.chip), opcode);
    node.fixed |= instruction.opcode == 0 || flow_.pinned(index) || flow_.makes_address(index) || near_raw_code_[index];
    node.first_input = static_cast<uint32_t>(graph_.edges.size());
    add_registers(opcode, used);
    if (is_memory(node.pipe) || opcode.is(Trait::load) || opcode.is(Trait::store)) add_memory(index);
    if (opcode.is(Trait::matrix) && buffers_.reuses_operands()) write(kReuseLocation, order_only);
    if (node.wait) add_wait(facts_.wait(index));
    if (opcode.is(Trait::barrier)) add_barrier(index);
    if (opcode.is(Trait::barrier) || opcode.is(Trait::anchor)) await_owed();
    finish_inputs();
  }
  if (node.fixed) region_ = current_ + 1;
}

void GraphBuilder::add_registers(const Opcode& opcode, std::span<const Access> used) {
  const Pipe pipe = graph_.nodes[current_].pipe;
  const Half data_half = opcode.is(Trait::low_half)    ? Half::Low
                         : opcode.is(Trait::high_half) ? Half::High
                                                       : Half::Whole;
  const auto half_of = [&](const Access& access) {
    return access.role == Role::Dst || access.role == Role::Data ? data_half : Half::Whole;
  };
  // A pipe finishes its work in order, so an access need not wait for an earlier one that fills the same register.
  const auto behind = [&](NodeId writer) { return is_memory(pipe) && graph_.nodes[writer].pipe == pipe; };
  for (const Access& access : used) {
    if (!access.reads) continue;
    const bool accumulates = pipe == Pipe::Matrix && (access.role == Role::Src2 || access.role == Role::Dst);
    for (Location location = access.first; location < access.first + access.count; ++location) {
      const Holder& holder = holders_[location];
      if (holder.writer == kNoNode) {
        // Nothing in the stretch has written it.
      } else if (access.partial && behind(holder.writer)) {
        depend(holder.writer, Edge::Kind::Order);
      } else if (holder.half != Half::Whole && half_of(access) != Half::Whole && holder.half != half_of(access)) {
        depend(holder.writer, Edge::Kind::Order);
        depend(holder.other_half, Edge::Kind::Result);
      } else {
        const bool chained = accumulates && graph_.nodes[holder.writer].pipe == Pipe::Matrix;
        depend(holder.writer, chained ? Edge::Kind::Accumulator : Edge::Kind::Result);
      }
      read(location);
    }
  }
  for (const Access& access : used) {
    if (!access.writes) continue;
    for (Location location = access.first; location < access.first + access.count; ++location) {
      Holder& holder = holders_[location];
      if (std::exchange(holder.half, half_of(access)) != half_of(access)) holder.other_half = holder.writer;
      write(location, [&](NodeId earlier, bool wrote) {
        const bool in_flight = wrote && is_memory(graph_.nodes[earlier].pipe) && !behind(earlier);
        return in_flight ? Edge::Kind::Result : Edge::Kind::Order;
      });
    }
  }
}

void GraphBuilder::add_memory(uint32_t index) {
  const MemoryUse use = facts_.behaviour(index).memory;
  const BufferSet buffers = buffers_.of(index);
  graph_.nodes[current_].counters = use.counters;
  graph_.nodes[current_].unordered = use.unordered;
  for_each_buffer(use.reads, buffers, [&](Location location) {
    depend(holders_[location].writer, Edge::Kind::Order);
    read(location);
  });
  for_each_buffer(use.writes, buffers, [&](Location location) { write(location, order_only); });
  const auto follow = [&](const Completed& completed) {
    if (completed.use.conflicts_with(use) && (completed.buffers & buffers) != 0) await(completed.operation);
  };
  std::for_each(completed_writes_.begin(), completed_writes_.end(), follow);
  std::for_each(completed_read_.begin(), completed_read_.end(), follow);
  // An atomic takes its turn among the barriers, so that each of them need only await what is owed since the last.
  if (use.is_atomic()) {
    write(kBarrierLocation, order_only);
    await_owed();
  }
  // The author chose this order for the caches.
  if (graph_.nodes[current_].pipe == Pipe::Memory) {
    depend(std::exchange(last_vector_access_, current_), Edge::Kind::Order);
  }
  const bool outlives_block = !completed_in_block_[index];
  for (unsigned left = use.counters; left != 0; left &= left - 1) {
    const int counter = std::countr_zero(left);
    counted_[counter].push_back({current_, trip_});
    if (outlives_block && ((counted_on_ & ~use.unordered) >> counter & 1) != 0) {
      depend(std::exchange(last_in_flight_[counter], current_), Edge::Kind::Order);
    }
  }
}

// A barrier counts as a write to all that it fences, and all barriers share one location, so pairs never interleave.
void GraphBuilder::add_barrier(uint32_t index) {
  const bool second_half = facts_.opcode(index).is(Trait::barrier_wait);
  write(kBarrierLocation, [&](NodeId, bool) { return second_half ? Edge::Kind::Result : Edge::Kind::Order; });
  for_each_buffer(kAllSpaces, buffers_.of(index), [&](Location location) {
    write(location, [&](NodeId earlier, bool) {
      const bool published = !second_half && graph_.nodes[earlier].pipe == Pipe::Lds;
      return published ? Edge::Kind::Result : Edge::Kind::Order;
    });
  });
}

void GraphBuilder::add_wait(const Wait& wait) {
  for (size_t counter = 0; counter < kMaxCounters; ++counter) {
    const auto& operations = counted_[counter];
    if (wait.counts[counter] != Wait::kAny && wait.counts[counter] < operations.size()) {
      await(operations[operations.size() - 1 - wait.counts[counter]]);
    }
  }
}

void GraphBuilder::await_owed() {
  for (const Instance operation : owed_) await(operation);
  owed_.clear();
}

// Notes what a removed wait, which stood before the current node, made complete.
void GraphBuilder::take_obligations() {
  const uint32_t begin = graph_.stretch.begin;
  const uint32_t index = begin + current_;
  if (starts_block_[index]) {
    for (size_t counter = 0; counter < kMaxCounters; ++counter)
      counted_before_block_[counter] = counted_[counter].size();
  }
  for (; next_inherited_ < inherited_.size() && inherited_[next_inherited_].before <= index; ++next_inherited_) {
    const Obligations::Inherited& wait = inherited_[next_inherited_];
    const size_t older = counted_before_block_[wait.counter];
    if (wait.staying < older) require_complete(counted_[wait.counter][older - 1 - wait.staying]);
  }
  for (; next_completion_ < completions_.size() && completions_[next_completion_].before <= index; ++next_completion_) {
    const uint32_t operation = completions_[next_completion_].operation;
    if (operation >= begin) require_complete({static_cast<NodeId>(operation - begin), trip_});
  }
}

void GraphBuilder::require_complete(Instance operation) {
  const uint32_t index = graph_.stretch.begin + operation.node;
  const MemoryUse use = facts_.behaviour(index).memory;
  const Completed completed{operation, buffers_.of(index), use};
  owed_.push_back(operation);
  for (unsigned space = 0; space < kSpaces; ++space) {
    if ((use.reads >> space & 1U) != 0) completed_read_[space] = completed;
  }
  if (use.writes == 0) return;
  std::erase_if(completed_writes_, [&](const Completed& other) {
    return other.buffers == completed.buffers && other.use.reads == use.reads && other.use.writes == use.writes;
  });
  completed_writes_.push_back(completed);
}

// Adds the hazards, and drops the edges that say no more than a fixed node or the loop's branch does.
void GraphBuilder::finish_inputs() {
  Node& node = graph_.nodes[current_];
  const uint32_t begin = graph_.stretch.begin;
  uint32_t kept = node.first_input;
  for (uint32_t i = kept; i < graph_.edges.size(); ++i) {
    Edge edge = graph_.edges[i];
    edge_from_[edge.from] = kEnd;
    if (hazards_ == kWithHazards)
      edge.wait_states = static_cast<uint8_t>(hazard_distance(facts_, begin + edge.from, begin + current_));
    const bool same_region = edge.from >= region_ && edge.from < current_;
    if (same_region || edge.kind != Edge::Kind::Order || edge.wait_states != 0) graph_.edges[kept++] = edge;
  }
  graph_.edges.resize(kept);
  node.input_count = kept - node.first_input;
}

void GraphBuilder::read(Location location) {
  readers_.push_back({current_, holders_[location].readers});
  holders_[location].readers = static_cast<uint32_t>(readers_.size() - 1);
}

template <typename KindOf>
void GraphBuilder::write(Location location, KindOf kind_of) {
  Holder& holder = holders_[location];
  if (holder.writer != kNoNode && holder.writer != current_) depend(holder.writer, kind_of(holder.writer, true));
  for (uint32_t at = holder.readers; at != kEnd; at = readers_[at].next) {
    const NodeId reader = readers_[at].node;
    if (reader != current_) depend(reader, kind_of(reader, false));
  }
  holder.writer = current_;
  holder.readers = kEnd;
}

void GraphBuilder::await(Instance operation) {
  const bool has_run_again = operation.trip < trip_ && operation.node < current_;
  depend(operation.node, has_run_again ? Edge::Kind::LastTrip : Edge::Kind::Result);
}

void GraphBuilder::depend(NodeId from, Edge::Kind kind) {
  if (from == kNoNode) return;
  if (uint32_t& known = edge_from_[from]; known == kEnd) {
    known = static_cast<uint32_t>(graph_.edges.size());
    graph_.edges.push_back({from, kind, 0});
  } else {
    graph_.edges[known].kind = std::max(graph_.edges[known].kind, kind);
  }
}

}  // namespace wavesmith
