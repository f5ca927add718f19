// Control flow: blocks and loops, with long branches and calls followed to their labels.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "wavesmith/program.hpp"

namespace wavesmith {

// No block, loop or instruction.
constexpr uint32_t kNone = UINT32_MAX;

// Entries [begin, end) of Program::code. Its labels come first, and an instruction that leaves it comes last.
struct Block {
  enum class Exit : uint8_t {
    Successors,
    Call,      // to one of `callees`, and then on to the successor
    External,  // a call to a function that the program does not define
    Indirect,  // to an address that no label explains: a return, inside a function
    UnknownCall,
  };

  uint32_t begin = 0;
  uint32_t end = 0;
  std::vector<uint32_t> successors = {};
  std::vector<uint32_t> callees = {};
  Exit exit = Exit::Successors;
  bool starts_function = false;  // .type or a descriptor says so of one of its labels
  uint32_t loop = kNone;         // the innermost one
};

// Blocks `head` to `last`, as they lie in the program, where `last` can branch back to `head`.
struct Loop {
  uint32_t head = 0;
  uint32_t last = 0;
  bool innermost = true;
};

// A kernel's code before its second entry, where hardware that preloads arguments starts. No-ops that are never run
// fill entries [padding, end).
struct Prologue {
  uint32_t begin = 0;
  uint32_t padding = 0;
  uint32_t end = 0;
};

class Facts;

class ControlFlow {
 public:
  explicit ControlFlow(const Program& program);
  // For the runtime's own stages.
  explicit ControlFlow(const Facts& facts);

  [[nodiscard]] std::span<const Block> blocks() const { return blocks_; }
  // In the order of their heads.
  [[nodiscard]] std::span<const Loop> loops() const { return loops_; }
  [[nodiscard]] std::span<const Kernel> kernels() const { return kernels_; }
  [[nodiscard]] std::span<const Prologue> prologues() const { return prologues_; }
  // The block of a label; kNone if the code does not hold it.
  [[nodiscard]] uint32_t block_of(SymbolId label) const { return label < labels_.size() ? labels_[label] : kNone; }

  // Whether the entry's address matters, so that nothing may be moved, added or removed there: from a read of the
  // program counter to the last offset added to it, under a branch by a number, and before a preloading kernel's
  // second entry.
  [[nodiscard]] bool pinned(uint32_t index) const { return pinned_[index]; }
  // Whether it adds a label's offset to the program counter. That is recognised only close to where the counter is
  // read.
  [[nodiscard]] bool makes_address(uint32_t index) const { return sums_[index]; }

 private:
  void pin(const Program& program, std::vector<std::pair<uint32_t, uint32_t>> spans);
  void cut(const Facts& facts, const std::vector<bool>& starts);
  void find_loops();

  std::vector<Kernel> kernels_;
  std::vector<Prologue> prologues_;
  std::vector<Block> blocks_;
  std::vector<Loop> loops_;
  std::vector<uint32_t> labels_;
  std::vector<bool> pinned_;
  std::vector<bool> sums_;
};

}  // namespace wavesmith
