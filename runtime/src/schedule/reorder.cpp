// Straight code gets one pass of the list scheduler. A loop gets many, each of which is one more trip: it starts from
// what the last one left in flight, and ranks by an earlier order. An order is kept only if the model prefers it.
#include <numeric>
#include <random>
#include <utility>

#include "schedule/list_scheduler.hpp"
#include "schedule/passes.hpp"
#include "waits/opaque.hpp"
#include "wavesmith/names.hpp"
#include "wavesmith/schedule.hpp"

namespace wavesmith {
namespace {

// Passes over loops, counted in instructions, that a program may spend: a fixed part, and a part for each instruction.
constexpr size_t kBaseEffort = 8000;
constexpr size_t kEffortPerInstruction = 1;
constexpr size_t kMostPasses = 64;
constexpr size_t kPassesWithoutMatrix = 2;
constexpr int32_t kAlways = 1000;  // a lead, in slots

struct Trip {
  Time time;
  int32_t slots;  // with waits and no-ops
};

// The fractions of the given time that the two clocks save, scaled to whole numbers. Fewer slots decide a tie.
std::pair<int64_t, int32_t> merit(const Trip& trip, const Trip& given) {
  const Time saved = given.time - trip.time;
  const int64_t gain = int64_t{saved.usual} * given.time.quick + int64_t{saved.quick} * given.time.usual;
  return {gain, gain == 0 ? 0 : -trip.slots};
}

class Reorderer {
 public:
  Reorderer(const Graph& graph, const ChipModel& model, ListScheduler& scheduler)
      : graph_(graph),
        model_(model),
        scheduler_(scheduler),
        issues_(graph.size()),
        clock_(graph, model, issues_),
        best_(given_order(graph)),
        trial_(best_) {
    scheduler.load(graph);
  }

  std::span<const NodeId> straight() {
    scheduler_.rank(best_, {});
    for_each_region(best_, [&](Region region) { improve(region); });
    return best_;
  }

  std::span<const NodeId> loop(size_t passes) {
    bound_ = lower_bound(graph_, model_).cycles;
    clock_.run(best_);
    const Trip given = steady(best_);
    Trip best = given;
    scheduler_.rank(best_, {});
    for (size_t pass = 0; pass < passes && best.time != bound_; ++pass) {
      // Three passes in five look for a good order, and the rest touch up the best.
      const Tactic tactic = pass == 0 ? Tactic{} : 5 * pass < 3 * passes ? fresh_tactic() : following_tactic();
      scheduler_.rank(tactic.follow || one_of({0, 1}) == 0 ? best_ : trial_, tactic);
      for_each_region(trial_, [&](Region region) { scheduler_.arrange(region, clock_, trial_); });
      const Trip trip = steady(trial_);
      if (no_later(trip.time, given.time) && merit(trip, given) > merit(best, given)) {
        best = trip;
        best_ = trial_;
      }
    }
    return best_;
  }

 private:
  // Runs the fixed nodes on the clock, and leaves the regions between them to `visit`.
  template <typename Visit>
  void for_each_region(std::span<const NodeId> order, Visit visit) {
    NodeId reached = 0;
    for (const Region region : scheduler_.regions()) {
      clock_.run(order.subspan(reached, region.begin - reached));
      visit(region);
      reached = region.end;
    }
    clock_.run(order.subspan(reached));
  }

  void improve(Region region) {
    const auto given = std::span(best_).subspan(region.begin, region.end - region.begin);
    const Clock entry = clock_;
    const auto finish = [&] { return Tactic{}.weigh(clock_.now() + clock_.drained()); };
    clock_.run(given);
    const int32_t to_beat = finish();
    clock_ = entry;
    scheduler_.arrange(region, clock_, trial_);
    if (finish() < to_beat) {
      std::copy_n(trial_.begin() + region.begin, given.size(), given.begin());
    } else {
      clock_ = entry;
      clock_.run(given);
    }
  }

  // A queue can take many trips to fill, and until then a trip may beat the bound.
  Trip steady(std::span<const NodeId> order) {
    clock_.run(order);
    const int32_t before = clock_.position();
    const Time time = later(clock_.run(order), bound_);
    return {time, clock_.position() - before};
  }

  int32_t one_of(std::initializer_list<int32_t> values) { return values.begin()[random_() % values.size()]; }

  Tactic fresh_tactic() {
    return {.usual_share = one_of({0, 1, 2, 4}),
            .queue_memory = one_of({0, 1}) != 0,
            .matrix_lead = one_of({0, 0, 16, kAlways}),
            .patience = one_of({0, 8, 32}),
            .jitter = one_of({0, 0, 4}),
            .seed = static_cast<uint32_t>(random_())};
  }

  Tactic following_tactic() {
    return {.usual_share = one_of({0, 0, 1, 4}),
            .follow = true,
            .matrix_lead = one_of({0, 4, 16, kAlways}),
            .patience = one_of({0, 0, 8}),
            .jitter = one_of({0, 2, 6}),
            .seed = static_cast<uint32_t>(random_())};
  }

  const Graph& graph_;
  const ChipModel& model_;
  ListScheduler& scheduler_;
  std::vector<Issue> issues_;
  Clock clock_;
  Time bound_;
  std::vector<NodeId> best_;
  std::vector<NodeId> trial_;
  // The standard fixes this generator's sequence, so every machine finds the same order.
  std::minstd_rand random_;
};

bool any_is(const Program& program, const Stretch& stretch, Trait trait) {
  const auto opcodes = program.target().chip->opcodes;
  return std::any_of(program.code.begin() + stretch.begin, program.code.begin() + stretch.end,
                     [&](const Instruction& instruction) { return opcodes[instruction.opcode].is(trait); });
}

size_t passes_for_matrix_loops(const Program& program, std::span<const Stretch> all) {
  size_t length = 1;
  for (const Stretch& stretch : all) {
    if (stretch.loop && any_is(program, stretch, Trait::matrix)) length += stretch.end - stretch.begin;
  }
  const size_t effort = kBaseEffort + kEffortPerInstruction * program.code.size();
  return std::clamp(effort / length, kPassesWithoutMatrix, kMostPasses);
}

// Follows each cycle of the permutation, so that an instruction that stays costs nothing.
void permute(std::vector<Instruction>& code, std::vector<uint32_t> origin) {
  for (uint32_t first = 0; first < origin.size(); ++first) {
    if (origin[first] == first) continue;
    Instruction held = std::move(code[first]);
    uint32_t hole = first;
    for (; origin[hole] != first; hole = std::exchange(origin[hole], hole)) code[hole] = std::move(code[origin[hole]]);
    code[hole] = std::move(held);
    origin[hole] = hole;
  }
}

}  // namespace

std::vector<uint32_t> reorder(Program& program, const Obligations& obligations) {
  Analysis analysis(program);
  return reorder(program, analysis, obligations);
}

std::vector<uint32_t> reorder(Program& program, Analysis& analysis, const Obligations& obligations) {
  std::vector<uint32_t> origin(program.code.size());
  std::ranges::iota(origin, 0);
  if (has_opaque_operands(analysis.facts)) return origin;

  const std::vector<Stretch> all = stretches(analysis.paths.flow);
  const size_t matrix_passes = passes_for_matrix_loops(program, all);
  const ChipModel& model = chip_model(*program.target().chip);
  GraphBuilder builder(analysis.facts, analysis.paths.flow, obligations, GraphBuilder::kWithHazards);
  ListScheduler scheduler(model);
  for (const Stretch& stretch : all) {
    Reorderer reorderer(builder.build(stretch), model, scheduler);
    const auto order =
        stretch.loop ? reorderer.loop(any_is(program, stretch, Trait::matrix) ? matrix_passes : kPassesWithoutMatrix)
                     : reorderer.straight();
    for (uint32_t place = 0; place < order.size(); ++place)
      origin[stretch.begin + place] = stretch.begin + order[place];
  }
  permute(program.code, origin);
  analysis.facts.update(analysis.banks);
  return origin;
}

}  // namespace wavesmith
