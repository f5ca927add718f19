// What instructions cost, in clock cycles, as isa_db models them.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "wavesmith/access.hpp"
#include "wavesmith/instruction.hpp"

namespace wavesmith {

// The memory pipes come first. Their results are only safe to use after a wait.
enum class Pipe : uint8_t { Lds, Memory, ScalarMemory, Copy, Scalar, Vector, Transcendental, Matrix };
constexpr size_t kMemoryPipes = 4;
constexpr size_t kPipes = 8;

constexpr bool is_memory(Pipe pipe) { return static_cast<size_t>(pipe) < kMemoryPipes; }
std::string_view name_of(Pipe pipe);

struct PipeModel {
  uint16_t queue;      // the cycles of work that it takes on before it holds up the wave
  uint16_t margin;     // how much later than usual a result may well come
  uint16_t shared_by;  // SIMDs, which are taken to run the same code
};

struct ChipModel {
  uint16_t slot;  // cycles from one instruction of a wave to its next
  std::array<PipeModel, kPipes> pipes;
};

struct Cost {
  Pipe pipe = Pipe::Scalar;
  uint16_t hold = 0;           // until the wave can issue again
  uint16_t busy = 0;           // of its pipe
  uint16_t latency = 0;        // from leaving the pipe to the result
  uint16_t blocks_vector = 0;  // the first cycles of a matrix instruction, in which no vector instruction issues
};

const ChipModel& chip_model(const Chip& chip);

// For a resolved instruction and its accesses().
Cost cost_of(const Target& target, const Instruction& instruction, std::span<const Access> used);

}  // namespace wavesmith
