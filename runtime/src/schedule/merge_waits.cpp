#include <bit>
#include <optional>

#include "schedule/clock.hpp"
#include "schedule/passes.hpp"

namespace wavesmith {
namespace {

// Enough for the longest count of a wait to reach into earlier trips, and for the timing to settle.
constexpr int kTrips = 4;

class Merger {
 public:
  Merger(const Program& program, const Graph& graph)
      : graph_(graph),
        model_(chip_model(*program.target().chip)),
        issues_(graph.size()),
        clock_(graph, model_, issues_) {}

  // Blanks the waits that it has merged away.
  void run(std::span<PlacedWait> placed) {
    std::vector<PlacedWait> waits;
    for (int trip = 0; trip < kTrips; ++trip) {
      waits.assign(placed.begin(), placed.end());
      auto next = waits.begin();
      host_ = nullptr;
      for (NodeId node = 0; node < graph_.size(); ++node) {
        for (; next != waits.end() && next->before == graph_.stretch.begin + node; ++next) meet(next->wait);
        issue(node);
      }
    }
    std::copy(waits.begin(), waits.end(), placed.begin());
  }

 private:
  struct Operation {
    Time done;
    Time margin;
    Pipe pipe;
  };

  void issue(NodeId node) {
    clock_.step(node);
    const Node& facts = graph_.nodes[node];
    if (facts.fixed) host_ = nullptr;
    if (!is_memory(facts.pipe)) return;
    unordered_ |= facts.unordered;
    for (unsigned left = facts.counters; left != 0; left &= left - 1) {
      const Time margin{model_.pipes[static_cast<size_t>(facts.pipe)].margin, 0};
      counted_[std::countr_zero(left)].push_back({issues_[node].done, margin, facts.pipe});
    }
  }

  void meet(Wait& wait) {
    if (const std::optional<Wait> moved = at_host(wait)) {
      host_->tighten(*moved);
      wait = {};
      return;
    }
    Needs needs;
    for (size_t counter = 0; counter < kMaxCounters; ++counter) {
      counted_at_host_[counter] = counted_[counter].size();
      if (const Operation* operation = awaited(wait, counter)) needs.await(operation->pipe, operation->done);
    }
    host_ = &wait;
    host_passed_ = clock_.wait(needs);
  }

  // The wait as it would read in the host's place, if it would cost nothing there.
  [[nodiscard]] std::optional<Wait> at_host(Wait wait) const {
    if (host_ == nullptr || (wait.counters() & unordered_) != 0) return std::nullopt;
    for (size_t counter = 0; counter < kMaxCounters; ++counter) {
      if (wait.counts[counter] == Wait::kAny) continue;
      const Operation* operation = awaited(wait, counter);
      const size_t since = counted_[counter].size() - counted_at_host_[counter];
      if (operation == nullptr || wait.counts[counter] < since) return std::nullopt;
      wait.counts[counter] -= since;
      const bool implied = host_->counts[counter] <= wait.counts[counter];
      if (!implied && !no_later(operation->done + operation->margin, host_passed_)) return std::nullopt;
    }
    return wait;
  }

  [[nodiscard]] const Operation* awaited(const Wait& wait, size_t counter) const {
    const auto& operations = counted_[counter];
    const size_t count = wait.counts[counter];
    return count != Wait::kAny && count < operations.size() ? &operations[operations.size() - 1 - count] : nullptr;
  }

  const Graph& graph_;
  const ChipModel& model_;
  std::vector<Issue> issues_;
  Clock clock_;
  std::array<std::vector<Operation>, kMaxCounters> counted_;
  CounterSet unordered_ = 0;

  Wait* host_ = nullptr;  // the last wait that stays, if nothing fixed has come since
  Time host_passed_;
  std::array<size_t, kMaxCounters> counted_at_host_{};
};

}  // namespace

void merge_waits(const Analysis& analysis, std::vector<PlacedWait>& waits) {
  GraphBuilder builder(analysis.facts, analysis.paths.flow);
  auto end = waits.begin();
  for (const Stretch& stretch : stretches(analysis.paths.flow)) {
    const auto begin = end;
    end = std::find_if(begin, waits.end(), [&](const PlacedWait& wait) { return wait.before >= stretch.end; });
    if (stretch.loop && end - begin > 1) Merger(analysis.facts.program, builder.build(stretch)).run({begin, end});
  }
  std::erase_if(waits, [](const PlacedWait& placed) { return placed.wait.counters() == 0; });
}

}  // namespace wavesmith
