// Code addresses that are computed, not named: from the program counter, or as a number of bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "waits/facts.hpp"
#include "wavesmith/flow.hpp"

namespace wavesmith {

// Entries [first, second) of the code.
using Span = std::pair<uint32_t, uint32_t>;

bool touches(std::span<const Access> all, Location location, bool writing);
// The first that is named, or else kScc. Scalar registers only: their locations lie below the VGPRs'.
Location register_in(std::span<const Access> all, bool writing);

// By symbol: whether it is a label in a section with instructions, which may move about after it.
std::vector<bool> find_code_labels(const Facts& facts);

// The label that an instruction's operands mention first; kNone if there is none.
SymbolId label_in(const Facts& facts, uint32_t index);

// Whether a long jump's distance is just that to the label which it names.
bool lands_on_label(const Facts& facts, uint32_t jump);

// How many bytes past its own start a branch such as `s_branch .+8` goes.
std::optional<int64_t> bytes_from_here(const Program& program, const Operand& operand);

// A read of the program counter, with the arithmetic that makes a label's address of it.
struct AddressSite {
  Span span;  // up to the last instruction that mentions the label
  SymbolId label = kNone;
  std::vector<uint32_t> sums = {};    // the instructions that add the label's offset to the low register
  bool is_labelled = false;           // a label takes part, so the assembler keeps the distance right
  std::vector<Operand> offsets = {};  // what else is added to the low register
  bool is_understood = false;         // otherwise it may lead anywhere
};
std::vector<AddressSite> find_address_sites(const Facts& facts);

// Gives the blocks that leave for an address in registers their successors, callees and exit. False if one may
// go to some distance from a label.
bool follow_addresses(const Facts& facts, const ControlFlow& flow, std::span<const AddressSite> sites,
                      std::span<Block> blocks);

// The entry that lies `bytes` after the start of entry `from`. kNone if none starts there, or data lies between.
class ByteOffsets {
 public:
  explicit ByteOffsets(const Program& program) : program_(program) {}
  uint32_t find(uint32_t from, int64_t bytes);

 private:
  const Program& program_;
  std::vector<int64_t> offsets_ = {0};  // measured only as far as asked, as few programs need them
};

}  // namespace wavesmith
