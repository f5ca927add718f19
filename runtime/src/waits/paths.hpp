// The graph that dataflow runs on, and the solver.
//
// A called function gets a copy of its blocks for each call, so that what is in flight at one call never leaks to
// another's return.
#pragma once

#include <algorithm>
#include <forward_list>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "wavesmith/flow.hpp"

namespace wavesmith {

// The index of a block's first machine instruction; its end if it has none.
uint32_t first_instruction(const Facts& facts, const Block& block);

class Paths {
 public:
  enum class Start : uint8_t {
    No,
    Clean,     // a kernel's entry, or code that nothing is known to reach
    Function,  // called from elsewhere
    Fragment,  // the program has no kernel, so anything may have come before
  };
  enum class Leave : uint8_t {
    No,
    Return,    // to a caller elsewhere, which expects its registers to be settled
    External,  // to a function elsewhere, which settles what it finds
    Unknown,
  };
  struct Node {
    uint32_t block = 0;
    Start start = Start::No;
    Leave leave = Leave::No;
    bool is_join = false;
    uint32_t cycle_end = 0;  // past the last node that leads back to this one
  };

  explicit Paths(const Facts& facts);

  ControlFlow flow;

  // In reverse postorder.
  [[nodiscard]] std::span<const Node> nodes() const { return nodes_; }
  [[nodiscard]] const Block& block(const Node& node) const { return flow.blocks()[node.block]; }
  [[nodiscard]] std::span<const uint32_t> successors(uint32_t node) const {
    return {edges_.data() + first_edge_[node], first_edge_[node + 1] - first_edge_[node]};
  }

  // Only a kernel starts with nothing before it. A function may have other callers than those in sight.
  [[nodiscard]] bool is_entered_from_outside(const Node& node) const {
    return block(node).starts_function ? node.start != Start::Clean : node.start != Start::No;
  }

  // Nothing from the result on leads back into the nodes from `begin`, so they can be solved first and forgotten.
  [[nodiscard]] uint32_t end_of_region(uint32_t begin) const;

 private:
  std::vector<Node> nodes_;
  std::vector<uint32_t> first_edge_;
  std::vector<uint32_t> edges_;
};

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
  std::vector<char> dirty;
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
    dirty.assign(end - begin, true);
    // Gives the first node that has news from a later one.
    const auto sweep = [&](uint32_t first, uint32_t last) {
      uint32_t again = kNone;
      for (uint32_t number = first; number < last; ++number) {
        if (!dirty[number - begin]) continue;
        dirty[number - begin] = false;
        Visited& visited = region[number - begin];
        State& state = arrivals.take(number);
        if (!nodes[number].is_join || learns(state, visited.known)) {
          visited.results.clear();
          go_through(number, state, visited.results);
          for (const uint32_t next : paths.successors(number)) {
            if (next < end) dirty[next - begin] = true;
            if (next <= number) again = std::min(again, next);
          }
        }
        arrivals.give_back(state);
      }
      return again;
    };
    // A large region is settled a part at a time, while that is in the cache.
    constexpr uint32_t kPart = 2048;
    for (bool again = true; std::exchange(again, false);) {
      for (uint32_t first = begin; first < end; first += kPart) {
        const uint32_t last = std::min(first + kPart, end);
        do {
          again |= sweep(first, last) < first;
        } while (std::find(dirty.begin() + (first - begin), dirty.begin() + (last - begin), true) !=
                 dirty.begin() + (last - begin));
      }
    }
    for (const Visited& visited : region) results.insert(results.end(), visited.results.begin(), visited.results.end());
  }
  return results;
}

}  // namespace wavesmith
