#include "wavesmith/costs.hpp"

#include <algorithm>

#include "schedule/cost_tables.hpp"
#include "wavesmith/hazards.hpp"
#include "wavesmith/names.hpp"

namespace wavesmith {
namespace {

// A copy straight to LDS names no data register, and moves one dword.
unsigned dwords_moved(std::span<const Access> used) {
  unsigned dwords = 0;
  for (const Access& access : used) {
    if (access.role == Role::Dst || access.role == Role::Data || access.role == Role::Data1) dwords += access.count;
  }
  return std::max(dwords, 1U);
}

unsigned busy_cycles(const Target& target, const Instruction& instruction, std::span<const Access> used,
                     const CostRow& row) {
  if (is_memory(row.pipe)) {
    const unsigned sharers = chip_model(*target.chip).pipes[static_cast<size_t>(row.pipe)].shared_by;
    const unsigned transfer =
        row.bytes_per_cycle == 0 ? 0 : dwords_moved(used) * 4 * target.wave * sharers / row.bytes_per_cycle;
    return std::max(row.cycles * sharers, transfer);
  }
  if (row.pipe == Pipe::Matrix) {
    return std::max<unsigned>(row.cycles, row.cycles_per_pass * matrix_passes(target, instruction));
  }
  // A wave wider than the SIMD takes two turns.
  return row.pipe != Pipe::Scalar && target.wave > target.chip->default_wave ? 2 * row.cycles : row.cycles;
}

}  // namespace

std::string_view name_of(Pipe pipe) {
  static constexpr std::array<std::string_view, kPipes> kNames = {"LDS",    "memory", "scalar memory",  "copy",
                                                                  "scalar", "vector", "transcendental", "matrix"};
  return kNames[static_cast<size_t>(pipe)];
}

const ChipModel& chip_model(const Chip& chip) { return cost_table(chip).model; }

Cost cost_of(const Target& target, const Instruction& instruction, std::span<const Access> used) {
  const CostTable& table = cost_table(*target.chip);
  const CostRow& row = table.rows[table.row_by_opcode[instruction.opcode]];
  const auto busy = static_cast<uint16_t>(busy_cycles(target, instruction, used, row));
  Cost cost{row.pipe, row.hold, busy, row.latency, std::min(row.blocks_vector, busy)};
  if (target.chip->opcodes[instruction.opcode].is(Trait::nop) && !instruction.operands.empty()) {
    cost.hold = static_cast<uint16_t>(cost.hold * ((instruction.operands[0].value & 0xf) + 1));
  }
  return cost;
}

}  // namespace wavesmith
