// Layout: a Program becomes sections, symbols and relocations. Sizes come from the encoder, so one pass is enough.
#include <fmt/core.h>

#include <algorithm>

#include "encode/encoded.hpp"
#include "object/elf.hpp"
#include "object/evaluator.hpp"
#include "program/room.hpp"
#include "wavesmith/encode.hpp"
#include "wavesmith/limits.hpp"

namespace wavesmith {
namespace {

constexpr uint32_t kInstructionAlignment = 4;

// A value that is written once every label has its place.
struct Hole {
  enum class Kind : uint8_t { Branch, Literal, Data };

  const Instruction* entry;
  Operand value;
  Place here;
  uint32_t offset;
  uint8_t width;
  Kind kind;
};

class Assembler {
 public:
  explicit Assembler(const Program& program)
      : program_(program), data_(program.data()), evaluator_(data_.symbols), sizes_(data_.symbols.size()) {
    data_.require_complete();
    object_.origin = data_.origin;
    object_.chip = program.target().chip;
    object_.xnack = data_.xnack;
    object_.sramecc = data_.sramecc;
    // Version 1.1 of the metadata belongs to version 4, whose hidden arguments lie elsewhere.
    object_.version = data_.version != 0            ? data_.version
                      : data_.metadata_version == 1 ? kOldestVersion
                                                    : kNewestVersion;
    for (const SectionSource& section : data_.sections) {
      object_.sections.push_back({std::string(section.name), section.type, section.flags, section.entry_size});
    }
    object_.sections[0].alignment = kInstructionAlignment;
    reserve(object_.sections[0].bytes, program.code.size() * 8);
  }

  Object run() && {
    for (std::span<const Instruction> left = program_.code; !left.empty();) {
      guarded(left[0], [&] { lay_out(left[0]); });
      left = left.subspan(1 + (left[0].is_machine() ? copy_encoded(left.subspan(1)) : 0));
    }
    // With an instruction missing, distances mean nothing.
    if (errors_.empty()) {
      numbers_.resize(evaluator_.places.size(), kNoSymbol);
      for (const auto& [entry, here] : deferred_) {
        guarded(*entry, [&, here = here] {
          std::visit([&](const auto& what) { finish(what, here); }, data_.directives[entry_->index]);
        });
      }
      for (const Hole& hole : holes_) guarded(*hole.entry, [&] { fill(hole); });
    }
    if (!errors_.empty()) throw Error(std::move(errors_));
    export_symbols();
    return std::move(object_);
  }

 private:
  template <class Step>
  void guarded(const Instruction& entry, Step step) {
    entry_ = &entry;
    try {
      step();
    } catch (ValueError& error) {
      report(std::move(error.message), late_operand());
    }
  }

  [[nodiscard]] int late_operand() const {
    const auto is_late = [](const Operand& operand) { return operand.kind == Operand::Kind::Expression; };
    return static_cast<int>(std::ranges::find_if(entry_->operands, is_late) - entry_->operands.begin());
  }

  void report(std::string message, int operand = -1) {
    errors_.push_back(program_.diagnose(*entry_, std::move(message), operand));
    if (errors_.size() < limits::kErrors) return;
    errors_.push_back({"too many errors; the rest of the program was not assembled"});
    throw Error(std::move(errors_));
  }

  Object::Section& section() { return object_.sections[section_]; }
  Place here() { return {section_, static_cast<uint32_t>(section().bytes.size())}; }

  void make_room(uint64_t count, unsigned width = 1) {
    if (count <= (limits::kObjectBytes - total_) / width) {
      total_ += count * width;
      return;
    }
    report(fmt::format("the code object would be larger than {} MiB", limits::kObjectBytes >> 20));
    throw Error(std::move(errors_));
  }

  void put(std::string_view bytes) {
    make_room(bytes.size());
    if (section().type == SHT_NOBITS && bytes.find_first_not_of('\0') != std::string_view::npos) {
      throw ValueError{fmt::format("{} can hold only zeros", section().name)};
    }
    append_text(section().bytes, bytes);
  }

  void put_copies(uint64_t count, int64_t value, unsigned width) {
    if (count == 0) return;
    make_room(count - 1, width);
    put({reinterpret_cast<const char*>(&value), width});
    std::vector<std::byte>& bytes = section().bytes;
    const size_t start = bytes.size();
    bytes.resize(start + (count - 1) * width);
    for (size_t at = start; value != 0 && at < bytes.size(); ++at) bytes[at] = bytes[at - width];
  }

  void lay_out(const Instruction& entry) {
    if (entry.is_machine()) return lay_out_machine(entry);
    if (entry.kind == Instruction::Kind::Label) {
      evaluator_.places[entry.index] = here();
    } else {
      std::visit([&](const auto& what) { place(what); }, data_.directives[entry.index]);
    }
  }

  void lay_out_machine(const Instruction& entry) {
    MachineCode code;
    if (std::optional<OperandFault> fault = encode(program_.target(), entry, code)) {
      return report(std::move(fault->message), fault->operand);
    }
    const Place start = here();
    if (start.offset % kInstructionAlignment != 0) {
      put_copies(-start.offset % kInstructionAlignment, 0, 1);
      return report(fmt::format("an instruction must start on a multiple of {} bytes", kInstructionAlignment));
    }
    section().alignment = std::max<uint64_t>(section().alignment, kInstructionAlignment);
    put(as_text(code.bytes()));
    const Fixup& fixup = code.fixup;
    if (fixup.kind == Fixup::Kind::None) return;
    const bool branch = fixup.kind == Fixup::Kind::Branch;
    const uint8_t width = branch ? 2 : fixup.kind == Fixup::Kind::Literal32 ? 4 : 8;
    holes_.push_back({&entry,
                      {fixup.expression, Operand::Kind::Expression},
                      start,
                      start.offset + fixup.offset,
                      width,
                      branch ? Hole::Kind::Branch : Hole::Kind::Literal});
  }

  // An instruction has shown that its section takes code here. Those that follow it with their bytes at hand are copied
  // in bulk. Gives their number.
  size_t copy_encoded(std::span<const Instruction> entries) {
    constexpr size_t kBulk = 128;
    constexpr size_t kLongest = sizeof(Operands::Encoded::bytes);
    if (!errors_.empty() || section().type == SHT_NOBITS || total_ + kBulk * kLongest > limits::kObjectBytes) return 0;
    const Target target = program_.target();
    std::array<std::byte, kBulk * kLongest> bytes;
    size_t size = 0;
    size_t count = 0;
    for (const Instruction& entry : entries.first(std::min(entries.size(), kBulk))) {
      if (!entry.is_machine() || !is_encoded(target, entry)) break;
      std::memcpy(&bytes[size], entry.operands.encoded().bytes.data(), kLongest);
      size += entry.operands.encoded().size;
      ++count;
    }
    put(as_text(std::span(bytes).first(size)));
    return count;
  }

  void place(std::monostate /*unused*/) {}
  void place(const directive::Section& what) { section_ = what.index; }
  void place(const directive::Bytes& what) { put(what.bytes); }
  void place(const directive::Size& /*unused*/) { deferred_.emplace_back(entry_, here()); }

  void place(const directive::Assignment& what) {
    evaluator_.places[what.symbol] = here();
    if (data_.symbols[what.symbol].binding != STB_LOCAL) deferred_.emplace_back(entry_, here());
  }

  void place(const directive::Descriptor& what) {
    if (here().offset % kDescriptorSize != 0) throw ValueError{"a descriptor needs .p2align 6 before it"};
    section().alignment = std::max(section().alignment, kDescriptorSize);
    evaluator_.places[data_.kernels[what.kernel].descriptor] = here();
    deferred_.emplace_back(entry_, here());
    put_copies(kDescriptorSize, 0, 1);
  }

  void place(const directive::Align& what) {
    section().alignment = std::max<uint64_t>(section().alignment, what.bytes);
    const uint32_t gap = -here().offset % what.bytes;
    if (gap > what.most_skipped) return;
    if (!what.fill && (section().flags & SHF_EXECINSTR) != 0) {
      put_copies(gap % kInstructionAlignment, 0, 1);
      return put_copies(gap / kInstructionAlignment, object_facts(*object_.chip).code_padding, kInstructionAlignment);
    }
    if (gap % what.width != 0) throw ValueError{fmt::format("the gap of {} bytes is no multiple of the fill", gap)};
    put_copies(gap / what.width, what.fill.value_or(0), what.width);
  }

  void place(const directive::Origin& what) {
    Value target = evaluator_.value(what.offset, here());
    if (target.plus != kNoSymbol && evaluator_.places[target.plus].section == section_) {
      target = {data_.symbols.apply(Operator::Add, target.number, evaluator_.places[target.plus].offset), kNoSymbol,
                target.minus};
    }
    if (!target.is_number()) throw ValueError{evaluator_.complaint(target)};
    if (target.number < here().offset) throw ValueError{"this would move backwards"};
    put_copies(target.number - here().offset, what.fill, 1);
  }

  void place(const directive::Fill& what) {
    const int64_t count = evaluator_.number(what.count, here());
    if (count < 0) throw ValueError{fmt::format("the count is {}", count)};
    put_copies(count, what.value, what.width);
  }

  void place(const directive::Values& what) {
    if (is_debug_section(section().name)) return;
    for (const Operand& value : what.values) {
      const bool known = value.kind == Operand::Kind::Integer;
      if (!known && section().type == SHT_NOBITS) put("?");
      if (!known) holes_.push_back({entry_, value, here(), here().offset, what.width, Hole::Kind::Data});
      put_copies(1, known ? value.value : 0, what.width);
    }
  }

  void place(const directive::Elsewhere& what) {
    const uint32_t home = std::exchange(section_, what.section);
    place(directive::Align{what.alignment, UINT32_MAX, 0, 1});
    if (what.symbol != kNoSymbol) {
      evaluator_.places[what.symbol] = here();
      sizes_[what.symbol] = what.zeros;
    }
    put_copies(what.zeros, 0, 1);
    put(what.bytes);
    section_ = home;
  }

  void finish(const auto& /*unused*/, Place /*unused*/) {}
  void finish(const directive::Size& what, Place at) { sizes_[what.symbol] = evaluator_.number(what.size, at); }

  // A global name for a number or an address.
  void finish(const directive::Assignment& what, Place /*unused*/) {
    if (numbers_[what.symbol] != kNoSymbol) return;
    const Value value = evaluator_.value(what.symbol);
    const Place place =
        value.is_number() ? Place{Object::kAbsolute} : evaluator_.places[std::min(value.plus, value.minus)];
    if (value.minus != kNoSymbol || place.section == Object::kUndefined) throw ValueError{evaluator_.complaint(value)};
    Object::Symbol& symbol = object_.symbols[number_of(what.symbol)];
    symbol.section = place.section;
    symbol.value = place.offset + static_cast<uint64_t>(value.number);
  }

  void finish(const directive::Descriptor& what, Place at) {
    const KernelSource& kernel = data_.kernels[what.kernel];
    const Descriptor::Bytes bytes = evaluate_descriptor(program_, kernel, evaluator_).encode();
    std::copy(bytes.begin(), bytes.end(), object_.sections[at.section].bytes.begin() + at.offset);
    const Value entry = evaluator_.value(kernel.entry);
    const Place start = entry.plus != kNoSymbol && entry.minus == kNoSymbol ? evaluator_.places[entry.plus] : Place{};
    if (start.section == Object::kUndefined || (start.offset + entry.number) % kEntryAlignment != 0) {
      errors_.push_back(data_.diagnose(kernel.note, start.section == Object::kUndefined
                                                        ? "no label of this name starts the kernel's code"
                                                        : "the kernel's code needs .p2align 8 before its label"));
      return;
    }
    uint64_t& alignment = object_.sections[start.section].alignment;
    alignment = std::max(alignment, kEntryAlignment);
    relocate({at.section, static_cast<uint32_t>(at.offset + kEntryOffset)}, RelocationType::Rel64, entry.plus,
             data_.symbols.apply(Operator::Add, entry.number, kEntryOffset));

    const Symbol& code = data_.symbols[kernel.entry];
    Object::Symbol& descriptor = object_.symbols[number_of(kernel.descriptor)];
    if (code.binding != STB_LOCAL) descriptor.binding = code.binding;
    descriptor.visibility = code.visibility;
    descriptor.type = STT_OBJECT;
    sizes_[kernel.descriptor] = kDescriptorSize;
  }

  void fill(const Hole& hole) {
    Value value = evaluator_.value(hole.value, hole.here);
    const Place place{hole.here.section, hole.offset};
    std::byte* bytes = &object_.sections[place.section].bytes[place.offset];
    if (value.is_number()) {
      if (!is_absolute(value.relocation)) throw ValueError{"this relocation needs a label"};
      if (value.relocation != RelocationType::None && width_of(value.relocation) <= hole.width) {
        return patch(bytes, value.relocation, value.number, 0);
      }
      if (!fits(value.number, hole.width)) throw ValueError{does_not_fit(value.number, hole.width)};
      std::memcpy(bytes, &value.number, hole.width);
      return;
    }
    // As in LLVM, a bare label in an instruction is its distance from the literal.
    bool relative = hole.kind != Hole::Kind::Data;
    if (value.minus != kNoSymbol) {
      const Place from = evaluator_.places[value.minus];
      if (value.plus == kNoSymbol || from.section != place.section) throw ValueError{evaluator_.complaint(value)};
      value.number = data_.symbols.apply(Operator::Add, value.number, int64_t{place.offset} - from.offset);
      relative = true;
    }
    RelocationType type = value.relocation;
    if (type == RelocationType::None && hole.width == 8)
      type = relative ? RelocationType::Rel64 : RelocationType::Abs64;
    if (type == RelocationType::None) type = relative ? RelocationType::Rel32 : RelocationType::Abs32;
    if (hole.kind == Hole::Kind::Branch && value.relocation == RelocationType::None) {
      if (evaluator_.places[value.plus].section == Object::kUndefined) throw ValueError{evaluator_.complaint(value)};
      type = RelocationType::Rel16;
    }
    if (width_of(type) > hole.width) throw ValueError{fmt::format("this address does not fit in {} bytes", hole.width)};
    relocate(place, type, value.plus, value.number);
  }

  void relocate(Place place, RelocationType type, SymbolId symbol, int64_t addend) {
    Object::Section& holder = object_.sections[place.section];
    const Place target = evaluator_.places[symbol];
    const bool named = symbol < data_.symbols.size();
    const bool replaceable = named && data_.symbols[symbol].binding == STB_WEAK;
    if (target.section == place.section && !is_absolute(type) && !uses_got(type) && !replaceable) {
      return patch(&holder.bytes[place.offset], type, target.offset + static_cast<uint64_t>(addend), place.offset);
    }
    if (target.section == Object::kUndefined) {
      const Symbol& missing = data_.symbols[symbol];
      if (missing.is_numbered() || missing.name.starts_with(".L")) throw ValueError{evaluator_.complaint({0, symbol})};
      if (numbers_[symbol] == kNoSymbol)
        object_.uses.push_back({number_of(symbol), program_.diagnose(*entry_, {}, late_operand())});
    }
    holder.relocations.push_back({place.offset, type, number_of(symbol), addend});
  }

  // A symbol's index in the object, which it joins on first being asked for.
  uint32_t number_of(SymbolId id) {
    if (id >= numbers_.size()) numbers_.resize(id + 1, kNoSymbol);
    if (numbers_[id] != kNoSymbol) return numbers_[id];
    const Symbol known = id < data_.symbols.size() ? data_.symbols[id] : Symbol{};
    const Place place = evaluator_.places[id];
    const bool nameless = known.name.empty() || known.is_numbered();
    const bool imported = place.section == Object::kUndefined && known.binding == STB_LOCAL;
    object_.symbols.push_back(
        {nameless ? fmt::format(".Ltmp.{}", id) : std::string(known.name), place.section, place.offset, 0,
         imported ? uint8_t{STB_GLOBAL} : known.binding, known.type,
         known.is_kernel && known.visibility == STV_DEFAULT ? uint8_t{STV_PROTECTED} : known.visibility});
    return numbers_[id] = object_.symbols.size() - 1;
  }

  void export_symbols() {
    for (SymbolId id = 0; id < data_.symbols.size(); ++id) {
      const Symbol& symbol = data_.symbols[id];
      const bool temporary = symbol.is_numbered() || (symbol.name.starts_with(".L") && symbol.binding == STB_LOCAL);
      const bool placed = symbol.state == Symbol::State::Label && evaluator_.places[id].section != Object::kUndefined;
      if ((placed && !temporary) || numbers_[id] != kNoSymbol) object_.symbols[number_of(id)].size = sizes_[id];
    }
  }

  const Program& program_;
  const ProgramData& data_;
  Evaluator evaluator_;
  Object object_;
  std::vector<Diagnostic> errors_;
  const Instruction* entry_ = nullptr;
  uint32_t section_ = 0;
  uint64_t total_ = 0;
  std::vector<Hole> holes_;
  std::vector<std::pair<const Instruction*, Place>> deferred_;
  std::vector<uint64_t> sizes_;    // by SymbolId
  std::vector<uint32_t> numbers_;  // by SymbolId
};

}  // namespace

Object assemble(const Program& program) { return Assembler(program).run(); }

std::vector<std::byte> Program::code_object() const { return write_loadable(assemble(*this)); }

std::vector<std::byte> Program::machine_code() const {
  Object object = assemble(*this);
  Object::Section& text = object.sections[0];
  if (text.relocations.empty()) return std::move(text.bytes);
  const uint32_t symbol = text.relocations[0].symbol;
  if (object.symbols[symbol].section == Object::kUndefined) throw Error({undefined(object, symbol)});
  throw Error(fmt::format("the code depends on where '{}' is loaded", object.symbols[symbol].name));
}

}  // namespace wavesmith
