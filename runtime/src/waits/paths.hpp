// The graph that dataflow runs on.
//
// A called function gets a copy of its blocks for each call, so that what is in flight at one call never leaks to
// another's return.
#pragma once

#include <span>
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

}  // namespace wavesmith
