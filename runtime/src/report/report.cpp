#include "wavesmith/report.hpp"

#include <fmt/core.h>

#include <map>

#include "object/descriptor.hpp"
#include "schedule/clock.hpp"
#include "wavesmith/banks.hpp"
#include "wavesmith/names.hpp"
#include "wavesmith/schedule.hpp"

namespace wavesmith {
namespace {

// Queues fill slowly when a loop asks only a little more of them than they give.
constexpr int kWarmUpTrips = 12;
constexpr int kTimedTrips = 4;
constexpr size_t kStallsShown = 5;

class TripTimer {
 public:
  TripTimer(const Program& program, const Graph& graph)
      : program_(program),
        graph_(graph),
        model_(chip_model(*program.target().chip)),
        bound_(lower_bound(graph, model_)),
        issues_(graph.size()),
        clock_(graph, model_, issues_) {}

  Trip run() {
    const std::vector<NodeId> order = given_order(graph_);
    for (int trip = 0; trip < kWarmUpTrips; ++trip) clock_.run(order);
    for (int trip = 0; trip < kTimedTrips; ++trip) trip_.cycles += clock_.run(order).usual;
    trip_.cycles = std::max(trip_.cycles / kTimedTrips, bound_.cycles.usual);
    origin_ = clock_.now().usual;
    for (const NodeId node : order) record(node);
    keep_costliest();
    return std::move(trip_);
  }

 private:
  [[nodiscard]] const Instruction& instruction(NodeId node) const { return program_.code[graph_.stretch.begin + node]; }

  void record(NodeId id) {
    if (!instruction(id).is_machine()) return;
    const Node& node = graph_.nodes[id];
    const int32_t reached = clock_.now().usual;
    const int32_t idle_from = bound_.by_issue ? reached : std::max(reached, clock_.free_at(bound_.pipe).usual);
    const int32_t opens = clock_.opens(node.pipe).usual;
    const NodeId producer = last_producer(id, std::max(reached, opens));
    const int32_t issued = clock_.step(id).at.usual;

    const auto place = static_cast<uint32_t>(trip_.activities.size());
    if (issued > idle_from) {
      trip_.stalls.push_back({issued - idle_from, place,
                              producer != kNoNode ? "waits for " + describe(producer)
                                                  : fmt::format("waits for the {} pipe", name_of(node.pipe))});
    }
    if (!bound_.by_issue) {
      note_starving(std::max(idle_from, issued), place);
    } else if (node.hold.usual > (node.work ? model_.slot : 0)) {
      trip_.stalls.push_back({node.hold.usual - (node.work ? model_.slot : 0), place, "does no work in this time"});
    }
    trip_.activities.push_back({program_.print(instruction(id)), program_.note(instruction(id)).line, node.pipe,
                                node.work, issued - origin_, std::max(0, issued - idle_from), node.hold.usual,
                                issues_[id].start.usual - origin_, node.busy.usual});
  }

  // The busiest pipe can also run dry while other instructions issue with no stall at all.
  void note_starving(int32_t since, uint32_t place) {
    const int32_t dry = clock_.now().usual - std::max(since, clock_.free_at(bound_.pipe).usual);
    if (clock_.free_at(bound_.pipe).usual > since) starving_ = kNone;
    if (dry <= 0) return;
    if (starving_ == kNone) {
      starving_ = static_cast<uint32_t>(trip_.stalls.size());
      trip_.stalls.push_back({0, place, fmt::format("from here, nothing feeds the {} pipe", name_of(bound_.pipe))});
    }
    trip_.stalls[starving_].cycles += dry;
  }

  // The one whose result comes last, if that is after `time`.
  [[nodiscard]] NodeId last_producer(NodeId node, int32_t time) const {
    NodeId last = kNoNode;
    for (const Edge& edge : graph_.inputs(node)) {
      if (edge.kind == Edge::Kind::Order || clock_.arrival(edge).usual <= time) continue;
      time = clock_.arrival(edge).usual;
      last = edge.from;
    }
    return last;
  }

  [[nodiscard]] std::string describe(NodeId node) const {
    const uint32_t line = program_.note(instruction(node)).line;
    const std::string_view name = name_of(instruction(node).mnemonic);
    return line == 0 ? std::string(name) : fmt::format("{} of line {}", name, line);
  }

  void keep_costliest() {
    std::stable_sort(trip_.stalls.begin(), trip_.stalls.end(),
                     [](const Stall& a, const Stall& b) { return a.cycles > b.cycles; });
    trip_.stalls.resize(std::min(trip_.stalls.size(), kStallsShown));
    // An added wait has no line, so it goes by that of the instruction that it guards.
    for (size_t i = trip_.activities.size(); i-- > 1;) {
      if (trip_.activities[i - 1].line == 0) trip_.activities[i - 1].line = trip_.activities[i].line;
    }
  }

  const Program& program_;
  const Graph& graph_;
  const ChipModel& model_;
  const LowerBound bound_;
  std::vector<Issue> issues_;
  Clock clock_;
  Trip trip_;
  int32_t origin_ = 0;
  uint32_t starving_ = kNone;  // the stall that the present dry spell adds to
};

// The label that the loop branches back to.
const Instruction& head_of(const Program& program, const Graph& graph) {
  return *std::find_if(program.code.begin() + graph.stretch.begin, program.code.end(),
                       [](const Instruction& entry) { return entry.kind == Instruction::Kind::Label; });
}

LoopReport describe_loop(const Program& program, const Graph& graph) {
  const Instruction& head = head_of(program, graph);
  const LowerBound bound = lower_bound(graph, chip_model(*program.target().chip));
  LoopReport loop;
  loop.label = program.symbol_name(head.index);
  loop.line = program.note(head).line;
  loop.instructions = std::count_if(graph.nodes.begin(), graph.nodes.end(), [](const Node& node) { return node.work; });
  loop.lower_bound = bound.cycles.usual;
  loop.bound_by = bound.by_issue ? "issue slots" : fmt::format("{} pipe", name_of(bound.pipe));
  return loop;
}

// The instructions that set the bank stay, as they take time.
void number_logically(Program& program) {
  Program raised = program;
  raise_banks(raised);
  auto next = raised.code.begin();
  for (Instruction& instruction : program.code) {
    if (!program.target().chip->opcodes[instruction.opcode].is(Trait::set_bank)) instruction = std::move(*next++);
  }
}

// Calls `visit` with the finished program and the graph of each of its innermost loops.
template <typename Visit>
void for_each_loop(const Program& source, bool keep_order, Visit visit) {
  Program program = scheduled(source, {keep_order});
  number_logically(program);
  const Facts facts(program);
  const ControlFlow flow(facts);
  GraphBuilder builder(facts, flow);
  for (const Stretch& stretch : stretches(flow)) {
    if (stretch.loop) visit(program, builder.build(stretch));
  }
}

KernelReport describe_kernel(const Program& program, const Kernel& kernel) {
  const Target& target = program.target();
  KernelResources used;
  if (kernel.max_workgroup_size != 0) used.threads = static_cast<int>(kernel.max_workgroup_size);
  const uint32_t vgprs =
      kernel.accum_offset == 0 ? kernel.next_free_vgpr : std::min(kernel.accum_offset, kernel.next_free_vgpr);
  used.vgprs = static_cast<int>(vgprs);
  used.accumulators = static_cast<int>(kernel.next_free_vgpr - vgprs);
  used.sgprs = static_cast<int>(kernel.next_free_sgpr);
  used.lds_bytes = static_cast<int>(kernel.lds_bytes);
  KernelResources allocated = used;
  const bool xnack = program.xnack() == Setting::Any || program.xnack() == Setting::On;
  allocated.sgprs += static_cast<int>(extra_sgprs(*target.chip, true, true, xnack));
  return {std::string(kernel.name), used, kernel.scratch_bytes, occupancy(occupancy_limits(target), allocated)};
}

}  // namespace

Report report(const Program& program) {
  Report report{std::string(program.target().chip->name), {}, {}};
  for (const Kernel& kernel : program.kernels()) report.kernels.push_back(describe_kernel(program, kernel));
  std::map<SymbolId, size_t> loop_at;
  for_each_loop(program, true, [&](const Program& given, const Graph& graph) {
    loop_at[head_of(given, graph).index] = report.loops.size();
    LoopReport& loop = report.loops.emplace_back(describe_loop(given, graph));
    loop.scheduled = loop.given = TripTimer(given, graph).run();
  });
  for_each_loop(program, false, [&](const Program& result, const Graph& graph) {
    const auto found = loop_at.find(head_of(result, graph).index);
    if (found != loop_at.end()) report.loops[found->second].scheduled = TripTimer(result, graph).run();
  });
  return report;
}

}  // namespace wavesmith
