#include "waits/facts.hpp"

#include "encode/encoded.hpp"
#include "program/data.hpp"
#include "program/room.hpp"
#include "wavesmith/encode.hpp"
#include "wavesmith/hazards.hpp"

namespace wavesmith {
namespace {

constexpr unsigned kSpaceBits = 4;  // Shape::spaces has those read, then those written
constexpr Location kScratchBase = 102;
constexpr size_t kMostSlots = size_t{1} << 14U;
constexpr size_t kWays = 4;
constexpr uint32_t kAhead = 16;

void prefetch(const Instruction& instruction) {
  __builtin_prefetch(&instruction);
  __builtin_prefetch(&instruction.mnemonic);
}

bool is_valid(const Target& target, const Instruction& instruction) {
  MachineCode unused;
  return (is_encoded(target, instruction) || !encode(target, instruction, unused)) &&
         is_documented(*target.chip, instruction);
}

// A short branch to `label+8` goes nowhere that we know. A long one's operand is a distance to its label.
SymbolId target_of(const Program& program, const Opcode& opcode, const Operands& operands) {
  if (operands.empty() || operands[operands.size() - 1].kind != Operand::Kind::Expression) return kNone;
  const Operand& last = operands[operands.size() - 1];
  if (!is_long_jump(opcode) && !program.is_label(last)) return kNone;
  const std::vector<SymbolId> labels = program.symbols_in(last);
  return labels.empty() ? kNone : labels.front();
}

File file_of(Location location) {
  if (location >= kFirstVgpr) return location >= kFirstAgpr ? File::Agpr : File::Vgpr;
  if (location == kVcc || location == kVcc + 1) return File::Vcc;
  if (location == kExec || location == kExec + 1) return File::Exec;
  if (location == kM0) return File::M0;
  return location == kScc ? File::Scc : File::Sgpr;
}

uint16_t modifier_conditions(const Target& target, const Instruction& instruction, const Operand& operand) {
  constexpr int64_t kWholeDword = 6;
  switch (operand.modifier) {
    case Modifier::lds:
      return operand.value != 0 ? kCopy : 0;
    case Modifier::gds:
      return operand.value != 0 ? kGds | kM0Address : 0;
    case Modifier::matrix_a_reuse:
    case Modifier::matrix_b_reuse:
      return kReuse;
    case Modifier::dst_sel:
      return operand.value != kWholeDword ? kShiftedResult : 0;
    case Modifier::op_sel: {
      const auto bits = static_cast<uint64_t>(field_value(target, instruction, Modifier::op_sel).value_or(0));
      return (has_bit(bits, 3) ? kShiftedResult : 0) | (has_bit(bits, 2) ? kByteResult : 0);
    }
    default:
      return 0;
  }
}

uint16_t special_conditions(Special name) {
  if (name == Special::src_vccz || name == Special::src_execz) return kZeroTest;
  if (name == Special::src_flat_scratch_base_lo || name == Special::src_flat_scratch_base_hi) return kReadsScratchBase;
  return name == Special::src_lds_direct ? kM0Address : 0;
}

// Formats 0 and 1 are the 8-bit ones, and 0 is the default.
bool has_eight_bit_factor(const Instruction& instruction) {
  const auto narrow = [&](Modifier mfma, Modifier wmma) {
    const Operand* format = instruction.find(instruction.find(mfma) != nullptr ? mfma : wmma);
    return format != nullptr && format->value > 1;
  };
  return !narrow(Modifier::cbsz, Modifier::matrix_a_fmt) || !narrow(Modifier::blgp, Modifier::matrix_b_fmt);
}

uint16_t operand_conditions(const Target& target, const Instruction& instruction, const Opcode& opcode) {
  uint16_t found = 0;
  for (const Operand& operand : instruction.operands) {
    if (operand.kind == Operand::Kind::Modifier) found |= modifier_conditions(target, instruction, operand);
    if (operand.kind == Operand::Kind::Special) found |= special_conditions(static_cast<Special>(operand.value));
  }
  if (opcode.is(Trait::valu)) {
    const Suffix form = form_suffix(instruction);
    if (form == Suffix::Dpp || form == Suffix::E64Dpp) found |= kDpp;
  }
  if (opcode.is(Trait::to_lds) || opcode.is(Trait::from_lds)) found |= kCopy;
  if ((found & kCopy) != 0) found |= opcode.is(Trait::from_lds) ? kM0Address : kM0Address | kFetches;
  if (opcode.is(Trait::load) && !opcode.is(Trait::store)) found |= kFetches;
  if (opcode.is(Trait::matrix) && has_eight_bit_factor(instruction)) found |= kEightBit;

  return found;
}

uint16_t access_conditions(const Opcode& opcode, const Access& access) {
  if (access.writes && access.overlaps({kScratchBase, 2, {}, 0, 0, false, false, false})) return kWritesScratchBase;
  if (!opcode.is(Trait::vmem)) return 0;
  return (access.writes ? kFetches : 0) | (access.role == Role::Offset ? kScalarOffset : 0) |
         (access.role == Role::Data && access.reads && access.count > 2 ? kWideData : 0);
}

uint8_t spaces_of(const Opcode& opcode, uint16_t conditions) {
  // A buffer descriptor may cover scratch memory.
  const unsigned memory =
      (opcode.is(Trait::scratch) ? kScratch : kGlobal) | (opcode.is(Trait::buffer) ? unsigned{kScratch} : 0);
  if ((conditions & kCopy) != 0) {
    return opcode.is(Trait::from_lds) ? kLds | memory << kSpaceBits : memory | unsigned{kLds} << kSpaceBits;
  }
  const unsigned spaces = opcode.is(Trait::flat)  ? unsigned{kAllSpaces}
                          : opcode.is(Trait::lds) ? unsigned{kLds}
                                                  : memory;
  return (opcode.is(Trait::load) ? spaces : 0) | (opcode.is(Trait::store) ? spaces << kSpaceBits : 0);
}

Kinds buffer_kinds(const Opcode& opcode, uint8_t spaces) {
  if (opcode.is(Trait::barrier)) return either(File::Lds);
  return either(File::Lds) &
         (((spaces & kLds) != 0 ? kReading : 0) | ((spaces >> kSpaceBits & kLds) != 0 ? kWriting : 0));
}

Use use_of(const Opcode& opcode, const Access& access, uint8_t bank) {
  Use use{access.first, either(file_of(access.first)), access.count, access.role, Half::Whole};
  use.kinds &= (access.reads ? kReading : 0) | (access.writes ? kWriting : 0);
  if (!opcode.is(Trait::valu) && (access.role == Role::Dst || access.role == Role::Data)) {
    use.half = opcode.is(Trait::low_half) ? Half::Low : opcode.is(Trait::high_half) ? Half::High : Half::Whole;
    // Where the other half is not kept, nothing is read.
    if (access.partial && use.half == Half::Whole) use.kinds &= kWriting;
  }
  if (bank != 0 && access.bank != Access::kNoBank && file_of(access.first) == File::Vgpr) {
    const unsigned raised = use.first + (bank >> 2U * access.bank & 3U) * 256;
    if (raised + use.count <= kFirstAgpr) use.first = raised;
  }
  if (opcode.is(Trait::matrix) && access.role == (opcode.is(Trait::sparse) ? Role::Dst : Role::Src2)) {
    use.role = kAccumulator;
  }
  return use;
}

// Hands each register use to `take`, and gives the shape.
template <typename Take>
Shape shape_of(const Target& target, const Instruction& instruction, const Accesses& used, uint8_t bank, Take take) {
  const Opcode& opcode = opcode_of(target, instruction);
  Shape shape{instruction.opcode, operand_conditions(target, instruction, opcode)};
  for (const Access& access : used) {
    if (access.first == kMode) continue;
    const Use use = use_of(opcode, access, bank);
    shape.kinds |= use.kinds;
    shape.conditions |= access_conditions(opcode, access);
    take(use);
  }
  shape.spaces = spaces_of(opcode, shape.conditions);
  shape.kinds |= buffer_kinds(opcode, shape.spaces);
  if (opcode.is(Trait::side_effects)) shape.id = register_field(instruction).id;
  if (opcode.is(Trait::set_register)) shape.bits = register_field(instruction).bits;
  return shape;
}

uint64_t hash_of(const Instruction& instruction) {
  uint64_t hash = instruction.form;
  for (const Operand& operand : instruction.operands) hash = std::rotl(hash, 11) ^ static_cast<uint64_t>(operand.value);
  return (hash ^ hash >> 29U) * 0x9e3779b97f4a7c15;
}

bool matches(const Pattern& pattern, const Shape& shape) {
  return (shape.conditions & (pattern.required | pattern.forbidden)) == pattern.required &&
         (pattern.kinds == 0 || (pattern.kinds & shape.kinds) != 0) &&
         (pattern.ids == 0 || has_bit(pattern.ids, shape.id)) &&
         (pattern.bits == 0 || (pattern.bits & shape.bits) != 0);
}

MemoryUse memory_use_of(const Rules& rules, const Shape& shape) {
  MemoryUse use{static_cast<uint8_t>(shape.spaces & kAllSpaces), static_cast<uint8_t>(shape.spaces >> kSpaceBits)};
  const auto& picked = rules.classes[rules.class_of[shape.opcode]].patterns;
  for (const Event& event : rules.events) {
    const PatternId id = event.raised_by;
    if (!has_bit(picked.at(id / 64), id % 64) || rules.counters[event.counter].alu) continue;
    if (!matches(rules.patterns[id], shape)) continue;
    use.counters |= 1U << event.counter;
    if (event.queue == kAbsent) use.unordered |= 1U << event.counter;
  }
  return use;
}

BufferPlaces places_of(std::span<const MemoryToken> tokens) {
  BufferPlaces places;
  for (const MemoryToken& token : tokens) places.set(static_cast<uint32_t>(token.id) % kBuffers);
  return places;
}

BufferPlaces rotating_places(const Program& program) {
  BufferPlaces places;
  for (const Instruction& instruction : program.code) {
    if (const auto tokens = program.note(instruction).tokens; rotates(tokens)) places |= places_of(tokens);
  }
  return places;
}

}  // namespace

Instruction instruction_with(const Target& target, Trait trait, Operands operands) {
  for (const Opcode& opcode : target.chip->opcodes) {
    if (!opcode.is(trait)) continue;
    Instruction instruction(opcode.mnemonic, std::move(operands));
    resolve(target, instruction);
    return instruction;
  }
  return {};
}

int64_t immediate_of(const Instruction& instruction) {
  for (const Operand& operand : instruction.operands) {
    if (operand.kind == Operand::Kind::Integer) return operand.value;
  }
  return 0;
}

RegisterField register_field(const Instruction& instruction) {
  const auto code = static_cast<uint32_t>(immediate_of(instruction));
  const uint8_t offset = code >> 6U & 31U;
  return {static_cast<uint8_t>(code & 63U), offset, ~uint32_t{0} >> (31 - (code >> 11U & 31U)) << offset};
}

Behaviour::Behaviour(const Target& target, Shape given) : shape(given), opcode(target.chip->opcodes[given.opcode]) {
  const Rules& rules = rules_of(*target.chip);
  const OpcodeClass& kind = rules.classes[rules.class_of[shape.opcode]];
  for (unsigned half = 0; half < kind.patterns.size(); ++half) {
    for_each_bit(kind.patterns.at(half),
                 [&](unsigned bit) { patterns[half * 64 + bit] = matches(rules.patterns[half * 64 + bit], shape); });
  }
  const unsigned passes = (shape.conditions & kEightBit) != 0 ? kind.eight_bit_passes : kind.passes;
  length = passes == 0 ? 0 : std::countr_zero(passes);
  for (unsigned clock = 0; clock < kMaxClocks; ++clock) clocks |= unsigned{patterns[rules.clocks.at(clock)]} << clock;
  for (unsigned number = 0; number < rules.hazards.size(); ++number) {
    const Hazard& hazard = rules.hazards[number];
    opens |= HazardSet{patterns[hazard.first] && hazard.distance.at(length) != 0} << number;
    suffers |= HazardSet{patterns[hazard.second]} << number;
    passes_through |= HazardSet{patterns[hazard.through]} << number;
    closes |= HazardSet{patterns[hazard.ended_by]} << number;
  }
  memory = memory_use_of(rules, shape);
  find_events(rules);
}

void Behaviour::find_events(const Rules& rules) {
  const auto kinds_of = [&](const PatternList& list) {
    Kinds kinds = 0;
    for (const PatternId id : list) kinds |= patterns[id] ? rules.patterns[id].kinds : 0;
    return kinds;
  };
  for (unsigned number = 0; number < rules.events.size(); ++number) {
    const Event& event = rules.events[number];
    const ByEvent& mine =
        by_event.at(number) = {kinds_of(event.blocks), kinds_of(event.may_block), kinds_of(event.ended_by)};
    raises |= EventSet{patterns[event.raised_by]} << number;
    blocked |= EventSet{(mine.blocked | mine.maybe_blocked) != 0} << number;
    overwrites |= EventSet{patterns[event.overwritten_by]} << number;
    marks |= EventSet{patterns[event.after]} << number;
    for (const PatternId id : event.ended_by) ends |= EventSet{patterns[id]} << number;
  }
}

Facts::Facts(const Program& program)
    : program(program),
      rules(rules_of(*program.target().chip)),
      token_lists_(program.data().token_lists),
      slots_(std::min(std::bit_ceil(program.code.size() + kWays), kMostSlots)),
      steps_(1),
      latest_of_opcode_(program.target().chip->opcodes.size()),
      earlier_of_opcode_(kBlanks) {
  behaviours_.assign(kBlanks, Behaviour(program.target(), {}));
  // Code that leaves XNACK to the loader must be right with it on.
  const bool replays = program.xnack() == Setting::Any || program.xnack() == Setting::On;
  conditions_ = (program.target().wave == 64 ? kWave64 : 0) | (replays ? kXnack : 0);
  update();
}

void Facts::update(std::span<const BankSetting> banks) {
  // What the slots cannot hold would only be described again beside its old self.
  if (steps_.size() > 2 * kMostSlots) {
    std::fill(slots_.begin(), slots_.end(), Slot{});
    steps_.resize(1);
    operands_.clear();
    accesses_.clear();
    uses_.clear();
    waits_.clear();
  }
  entries_.clear();
  make_room(entries_, program.code.size());
  entries_.resize(program.code.size());
  labels_.clear();
  for (uint32_t index = 0; index < entries_.size(); ++index) {
    const Instruction& entry = program.code[index];
    prefetch(program.code[std::min(index + kAhead, size() - 1)]);
    if (entry.kind == Instruction::Kind::Label) {
      entries_[index] = {0, kLabel};
      labels_.push_back(entry.index);
    } else if (entry.kind == Instruction::Kind::Directive) {
      entries_[index] = {0, kFirstDirective + static_cast<uint32_t>(program.directive_kind(entry))};
    } else {
      const uint32_t step =
          find(entry, {entry.form, entry.mnemonic, entry.suffix, banks.empty() ? uint8_t{0} : banks[index].value,
                       static_cast<uint16_t>(entry.operands.size()),
                       has_tokens() ? program.data().notes[entry.note].tokens : 0});
      entries_[index] = {step, steps_[step].behaviour};
    }
  }
  if (any_is(Trait::indexed)) follow_indices();
}

inline uint32_t Facts::find(const Instruction& instruction, Key key) {
  const auto tag = static_cast<uint32_t>(hash_of(instruction) >> 32U) + key.tokens;
  Slot* const first = &slots_[tag * kWays & (slots_.size() - 1)];
  Slot* slot = first;
  for (;; ++slot) {
    const Step& known = steps_[slot->step];
    if (slot->tag == tag && slot->step != 0 && known.key == key &&
        std::equal(instruction.operands.begin(), instruction.operands.end(), operands_.data() + known.first_operand)) {
      // What repeats moves forward, away from the last place, which the next newcomer takes.
      const uint32_t step = slot->step;
      if (slot != first) std::swap(slot[0], slot[-1]);
      return step;
    }
    if (slot->step == 0 || slot == first + kWays - 1) break;
  }
  *slot = {tag, describe(instruction, key)};
  return slot->step;
}

uint32_t Facts::describe(const Instruction& instruction, Key key) {
  const Target& target = program.target();
  make_room(steps_, 1);
  make_room(operands_, Operands::kCapacity);
  make_room(accesses_, Operands::kCapacity);
  make_room(uses_, Operands::kCapacity);
  Step& step = steps_.emplace_back();
  step.key = key;
  step.first_operand = operands_.size();
  operands_.insert(operands_.end(), instruction.operands.begin(), instruction.operands.end());
  if (instruction.opcode == 0) return steps_.size() - 1;

  const Opcode& opcode = opcode_of(target, instruction);
  const Accesses used = wavesmith::accesses(target, instruction);
  step.is_valid = wavesmith::is_valid(target, instruction);
  step.first_access = accesses_.size();
  step.access_count = used.size;
  step.first_use = uses_.size();
  accesses_.insert(accesses_.end(), used.begin(), used.end());
  Shape shape = shape_of(target, instruction, used, key.bank, [&](const Use& use) {
    uses_.push_back(use);
    step.footprint.add(use.first, use.count, use.writes());
  });
  shape.conditions |= conditions_;
  if (const Kinds kinds = shape.kinds & either(File::Lds); kinds != 0)
    add_buffers(opcode, token_lists_[key.tokens], kinds);
  step.use_count = uses_.size() - step.first_use;
  step.behaviour = intern(shape);
  if (leaves_block(opcode)) step.detail = target_of(program, opcode, instruction.operands);
  if (opcode.is(Trait::nop)) step.detail = static_cast<uint32_t>(immediate_of(instruction)) % kLongestNop;
  if (opcode.is(Trait::wait)) {
    step.detail = waits_.size();
    const Wait wait = wait_of(target, instruction);
    waits_.push_back({wait, named_counters(target, instruction, wait)});
  }
  return steps_.size() - 1;
}

void Facts::add_buffers(const Opcode& opcode, std::span<const MemoryToken> tokens, Kinds kinds) {
  if (tokens.empty()) uses_.push_back({kFirstBuffer, kinds, kBuffers, Role::Hidden, Half::Whole});
  if (tokens.empty()) return;
  BufferPlaces places = places_of(tokens);
  // What a barrier fences in this trip has another name in the next, so it fences the whole rotation.
  if (opcode.is(Trait::barrier)) {
    if (!rotating_) rotating_ = rotating_places(program);
    if ((places & *rotating_).any()) places |= *rotating_;
  }
  for (unsigned place = 0, left = places.count(); left != 0; ++place) {
    if (!places[place]) continue;
    uses_.push_back({static_cast<Location>(kFirstBuffer + place), kinds, 1, Role::Hidden, Half::Whole});
    --left;
  }
}

uint32_t Facts::intern(const Shape& shape) {
  uint32_t& latest = latest_of_opcode_[shape.opcode];
  for (uint32_t known = latest; known != 0; known = earlier_of_opcode_[known]) {
    if (behaviours_[known].shape == shape) return known;
  }
  earlier_of_opcode_.push_back(latest);
  traits_ |= behaviours_.emplace_back(program.target(), shape).opcode.traits;
  return latest = behaviours_.size() - 1;
}

MemoryUse memory_use(const Target& target, const Instruction& instruction) {
  const Opcode& opcode = opcode_of(target, instruction);
  if (instruction.opcode == 0 || !instruction.is_machine() || opcode.is(Trait::valu)) return {};
  return memory_use_of(rules_of(*target.chip),
                       shape_of(target, instruction, accesses(target, instruction), 0, [](const Use&) {}));
}

unsigned matrix_passes(const Target& target, const Instruction& instruction) {
  if (!opcode_of(target, instruction).is(Trait::matrix)) return 0;
  const Rules& rules = rules_of(*target.chip);
  const OpcodeClass& kind = rules.classes[rules.class_of[instruction.opcode]];
  return has_eight_bit_factor(instruction) ? kind.eight_bit_passes : kind.passes;
}

}  // namespace wavesmith
