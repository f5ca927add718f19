#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "program/room.hpp"
#include "wavesmith/builder_base.hpp"
#include "wavesmith/comments.hpp"
#include "wavesmith/encode.hpp"
#include "wavesmith/kernel_writer.hpp"
#include "wavesmith/lower.hpp"
#include "wavesmith/occupancy.hpp"

namespace wavesmith {
namespace {

// The address of the arguments, then the work-group's ids.
constexpr size_t kLaunchSgprs = 5;
constexpr int kWidestOperand = 255;
constexpr unsigned kMostThreads = 1024;

std::string identifier(std::string_view name) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
  if (name.empty() || name.find_first_not_of(kLetters) != std::string_view::npos || name[0] <= '9') {
    throw Error(fmt::format("'{}' is not a name: use letters, digits and underscores, with no digit first", name));
  }
  return std::string(name);
}

size_t round_up(size_t value, size_t step) { return (value + step - 1) / step * step; }

// Moving the code to fresh pages costs more than encoding it does, and room that is never used costs nothing.
size_t next_capacity(size_t size) {
  constexpr size_t kLeast = 4096, kGrowth = 16, kMostSpare = size_t{1} << 22U;
  return std::clamp(kGrowth * size, kLeast, 2 * size + kMostSpare);
}

Operand check_out(RegisterPool& pool, Operand::Kind kind, int count, unsigned widest_alignment) {
  if (count < 1 || count > kWidestOperand) {
    throw Error(fmt::format("cannot take {} registers at once: the most is {}", count, kWidestOperand));
  }
  const size_t first = pool.check_out(count, std::min(std::bit_ceil<unsigned>(count), widest_alignment));
  return {static_cast<int64_t>(first), kind, 0, static_cast<uint8_t>(count)};
}

}  // namespace

InstructionModifier list_modifier(Modifier name, unsigned bits, std::initializer_list<int> elements) {
  constexpr size_t kLongest = 8;
  int64_t value = 0;
  for (unsigned shift = 0; const int element : elements) {
    if (element >> bits != 0 || elements.size() > kLongest) {
      throw Error(fmt::format("{} takes at most {} elements, each 0 to {}", name_of(name), kLongest, (1 << bits) - 1));
    }
    value |= int64_t{element} << shift;
    shift += bits;
  }
  return {modifier(name, value, elements.size())};
}

BuilderBase::BuilderBase(std::string_view name, Target target, unsigned threads)
    : program_(target), name_(identifier(name)), vgprs_(1), sgprs_(kLaunchSgprs), threads_(threads) {
  if (threads < 1 || threads > kMostThreads) throw Error(fmt::format("a work-group has 1 to {} threads", kMostThreads));
  program_.append(fmt::format(".amdgcn_target \"amdgcn-amd-amdhsa--{0}\"\n.amdhsa_code_object_version 5\n.text\n"
                              ".protected {1}\n.globl {1}\n.p2align 8\n.type {1},@function\n{1}:\n",
                              target.chip->name, name_),
                  name_);
  reserve(program_.code, next_capacity(program_.code.size()));
}

Scalar BuilderBase::group_ids(int dimensions) {
  if (dimensions < 1 || dimensions > 3) throw Error("a grid has 1, 2 or 3 dimensions");
  const Scalar ids = sgprs(dimensions);
  std::array<std::optional<Operand>, 3> destinations;
  for (int i = 0; i < dimensions; ++i) destinations[i] = ids[i].operand;
  for (CommentedInstruction& step : work_group_ids(target(), destinations, arguments().size())) {
    program_.add(std::move(step.instruction));
  }
  return ids;
}

unsigned BuilderBase::add_argument(std::string_view name, unsigned bytes, std::string_view kind) {
  if (bytes == 0) throw Error(fmt::format("argument '{}' has no size", name));
  const unsigned offset = round_up(argument_bytes_, 1U << std::min(std::countr_zero(bytes), 3));
  argument_list_ +=
      fmt::format("\n      {{.name: !str {}, .offset: {}, .size: {}, {}}},", identifier(name), offset, bytes, kind);
  argument_bytes_ = offset + bytes;
  return offset;
}

unsigned BuilderBase::pointer_argument(std::string_view name) {
  return add_argument(name, 8, ".value_kind: global_buffer, .address_space: global");
}

unsigned BuilderBase::value_argument(std::string_view name, unsigned bytes) {
  return add_argument(name, bytes, ".value_kind: by_value");
}

unsigned BuilderBase::lds(unsigned bytes) {
  const size_t address = round_up(lds_bytes_, 16), most = occupancy_limits(target()).lds_bytes_per_group;
  if (address + bytes > most) {
    throw Error(fmt::format("{} needs {} bytes of LDS, and a work-group has {}", name_, address + bytes, most));
  }
  lds_bytes_ = address + bytes;
  return address;
}

Vector BuilderBase::vgprs(int count) { return {{check_out(vgprs_, Operand::Kind::Vgpr, count, 2)}}; }
Vector BuilderBase::accumulators(int count) { return {{check_out(accumulators_, Operand::Kind::Agpr, count, 2)}}; }
Scalar BuilderBase::sgprs(int count) { return {{check_out(sgprs_, Operand::Kind::Sgpr, count, 4)}}; }

void BuilderBase::release(const Vector& registers) {
  (registers.operand.kind == Operand::Kind::Agpr ? accumulators_ : vgprs_).check_in(registers.operand.value);
}

void BuilderBase::release(const Scalar& registers) {
  if (registers.operand.kind != Operand::Kind::Sgpr) throw Error("only registers from sgprs() can be released");
  sgprs_.check_in(registers.operand.value);
}

Label BuilderBase::label(std::string_view name) {
  const SymbolId symbol = program_.symbol(fmt::format(".L{}_{}", identifier(name), labels_++));
  return {{program_.reference(symbol)}, symbol};
}

void BuilderBase::place(const Label& label) { program_.add_label(label.symbol); }

Instruction& BuilderBase::last() {
  if (!program_.code.back().is_machine()) throw Error("comment(), memory() and dual() must follow an instruction");
  return program_.code.back();
}

BuilderBase& BuilderBase::comment(std::string_view text) {
  Note note = program_.note(last());
  const std::string plain = without_tokens(std::string(text));
  note.comment = plain;
  last().note = program_.add_note(note);
  return *this;
}

BuilderBase& BuilderBase::memory(std::initializer_list<MemoryToken> tokens) {
  Note note = program_.note(last());
  note.tokens = tokens;
  last().note = program_.add_note(note);
  return *this;
}

BuilderBase& BuilderBase::dual() {
  const Instruction second = std::move(last());
  program_.code.pop_back();
  last().operands.push_back({static_cast<int64_t>(second.mnemonic), Operand::Kind::Dual});
  last().operands.append(second.operands);
  resolve(target(), last());
  return *this;
}

BuilderBase& BuilderBase::emit(Mnemonic name, std::initializer_list<Operand> operands, const Modifiers& modifiers) {
  std::copy(operands.begin(), operands.end(), open(name, operands.size(), modifiers));
  program_.admit_last();
  return *this;
}

// Adds an instruction with its modifiers, and gives the places of its operands.
Operand* BuilderBase::open(Mnemonic name, size_t operands, const Modifiers& modifiers) {
  if (operands + modifiers.list.size() > Operands::kCapacity) throw Error("too many modifiers");
  CallSite& site = call_sites_[modifiers.line % call_sites_.size()];
  if (site.file != modifiers.file || site.line != modifiers.line) {
    site = {modifiers.file, modifiers.line, program_.add_note({.line = modifiers.line, .origin = modifiers.file})};
  }
  std::vector<Instruction>& code = program_.code;
  if (code.size() == code.capacity()) reserve(code, next_capacity(code.size()));
  Instruction& instruction = code.emplace_back(name);
  instruction.note = site.note;
  Operand* first = instruction.operands.extend(operands + modifiers.list.size());
  for (Operand* next = first + operands; const Operand& each : modifiers.list) *next++ = each;
  return first;
}

Program BuilderBase::finish() && {
  const Chip& chip = *target().chip;
  std::string optional_fields;
  size_t vgprs = std::max(vgprs_.size(), accumulators_.size());
  if (const int alignment = occupancy_limits(target()).accumulator_alignment) {
    const size_t offset = round_up(vgprs_.size(), alignment);
    optional_fields += fmt::format("  .amdhsa_accum_offset {}\n", offset);
    vgprs = offset + accumulators_.size();
  }
  if (chip.has_wave32 && chip.has_wave64)
    optional_fields += fmt::format("  .amdhsa_wavefront_size32 {:d}\n", target().wave == 32);

  lower(program_);
  program_.append(fmt::format(R"(.size {0}, .-{0}
.section .rodata
.p2align 6
.amdhsa_kernel {0}
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_system_sgpr_workgroup_id_y 1
  .amdhsa_system_sgpr_workgroup_id_z 1
  .amdhsa_float_denorm_mode_32 3
  .amdhsa_kernarg_size {1}
  .amdhsa_group_segment_fixed_size {2}
  .amdhsa_next_free_vgpr {3}
  .amdhsa_next_free_sgpr {4}
{5}.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: !str {0}
    .symbol: {0}.kd
    .kernarg_segment_size: {1}
    .kernarg_segment_align: 8
    .group_segment_fixed_size: {2}
    .private_segment_fixed_size: 0
    .vgpr_count: {3}
    .sgpr_count: {4}
    .max_flat_workgroup_size: {6}
    .wavefront_size: {7}
    .args: [{8}
      ]
.end_amdgpu_metadata
)",
                              name_, round_up(argument_bytes_, 8), lds_bytes_, vgprs, sgprs_.size(), optional_fields,
                              threads_, target().wave, argument_list_),
                  name_);
  return std::move(program_);
}

}  // namespace wavesmith
