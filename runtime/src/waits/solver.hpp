// Forward dataflow over a program's paths.
#pragma once

#include <forward_list>
#include <optional>
#include <span>
#include <vector>

#include "waits/paths.hpp"

namespace wavesmith {

struct PassUnchanged {
  void operator()(const Paths::Node& /*node*/, size_t /*successor*/, const auto& state, auto& arriving) const {
    arriving.add(state);
  }
};

// The states on their way to nodes. Few are held at a time, so the same few serve again and again, with their memory.
template <typename State>
class Arrivals {
 public:
  explicit Arrivals(size_t nodes) : held_(nodes) {}

  State& at(uint32_t node) {
    if (held_[node] != nullptr) return *held_[node];
    if (spare_.empty()) spare_.push_back(&all_.emplace_front());
    held_[node] = spare_.back();
    spare_.pop_back();
    held_[node]->clear();
    return *held_[node];
  }
  // The state is the caller's until it gives it back.
  State& take(uint32_t node) {
    State& state = at(node);
    held_[node] = nullptr;
    return state;
  }
  void give_back(State& state) { spare_.push_back(&state); }
  void drop(uint32_t node) {
    if (held_[node] != nullptr) give_back(take(node));
  }

 private:
  std::forward_list<State> all_;
  std::vector<State*> held_;
  std::vector<State*> spare_;
};

// Which node of a region with cycles to visit next. It sweeps forwards, a part at a time, and repeats a part until that
// has settled, while it is in the cache. News for a node further back waits for the next round.
class Worklist {
 public:
  Worklist(uint32_t begin, uint32_t end) : begin_(begin), end_(end), dirty_(end - begin, 1) { start_part(begin); }

  // kNone once nothing has news.
  uint32_t take();
  void add(uint32_t node);

 private:
  void start_part(uint32_t first);

  uint32_t begin_;
  uint32_t end_;
  std::vector<uint8_t> dirty_;
  uint32_t next_ = 0;
  uint32_t part_begin_ = 0;
  uint32_t part_end_ = 0;
  uint32_t next_part_ = 0;
  uint32_t next_round_ = kNone;
};

// Runs `visit(node, state, results)` until no join learns anything new, and gives each node's last results.
// `pass(node, successor, state, arriving)` adds a node's state to that of its first, second or later successor.
// State::add() takes in another path cheaply. State::settle() then puts it in a form that == can compare.
template <typename State, typename Result, typename Visit, typename Pass = PassUnchanged>
std::vector<Result> solve(const Paths& paths, Visit visit, Pass pass = {}) {
  struct Visited {
    std::optional<State> known;
    std::vector<Result> results;
  };
  const std::span<const Paths::Node> nodes = paths.nodes();
  Arrivals<State> arrivals(nodes.size());
  std::vector<Visited> region;
  std::vector<Result> results;
  const auto go_through = [&](uint32_t number, State& state, std::vector<Result>& found) {
    visit(nodes[number], state, found);
    size_t successor = 0;
    for (const uint32_t next : paths.successors(number)) {
      if (!nodes[next].is_join) arrivals.drop(next);
      pass(nodes[number], successor++, state, arrivals.at(next));
    }
  };
  const auto learns = [](State& state, std::optional<State>& known) {
    if (known) state.add(*known);
    state.settle();
    if (state == known) return false;
    known = state;
    return true;
  };
  for (uint32_t begin = 0, end = 0; begin < nodes.size(); begin = end) {
    end = paths.end_of_region(begin);
    if (nodes[begin].cycle_end == 0) {
      State& state = arrivals.take(begin);
      if (nodes[begin].is_join) state.settle();
      go_through(begin, state, results);
      arrivals.give_back(state);
      continue;
    }
    region.assign(end - begin, {});
    Worklist work(begin, end);
    for (uint32_t number = work.take(); number != kNone; number = work.take()) {
      Visited& visited = region[number - begin];
      State& state = arrivals.take(number);
      if (!nodes[number].is_join || learns(state, visited.known)) {
        visited.results.clear();
        go_through(number, state, visited.results);
        for (const uint32_t next : paths.successors(number)) work.add(next);
      }
      arrivals.give_back(state);
    }
    for (const Visited& visited : region) results.insert(results.end(), visited.results.begin(), visited.results.end());
  }
  return results;
}

}  // namespace wavesmith
