#include "object/references.hpp"

#include <algorithm>
#include <map>

#include "object/descriptor.hpp"
#include "object/elf.hpp"
#include "wavesmith/names.hpp"

namespace wavesmith {
namespace {

using Spot = Addresses::Spot;

// How many instructions after a read of the program counter may add an offset to it.
constexpr int kWindow = 8;

class Finder {
 public:
  Finder(Object& object, const Target& target) : object_(object), target_(target), addresses_(object) {
    for (uint32_t index = 0; index < object.symbols.size(); ++index) {
      const Object::Symbol& symbol = object.symbols[index];
      if (symbol.section < object.sections.size()) symbols_.emplace(Spot{symbol.section, symbol.value}, index);
    }
    for (uint32_t index = 0; index < object.sections.size(); ++index) {
      for (const Object::Relocation& one : object.sections[index].relocations)
        relocated_.emplace(Spot{index, one.offset}, one.symbol);
    }
  }

  void find_entries() {
    for (size_t index = 0; object_.was_linked && index < object_.symbols.size(); ++index) {
      const Object::Symbol& symbol = object_.symbols[index];
      if (!symbol.name.ends_with(kDescriptorSuffix) || symbol.section >= object_.sections.size()) continue;
      section_ = symbol.section;
      const uint64_t start = symbol.value;
      if (start >= bytes().size() || bytes().size() - start < kDescriptorSize) continue;
      if (const auto entry = spot(start + load<uint64_t>(&bytes()[start + kEntryOffset]))) {
        add(start + kEntryOffset, RelocationType::Rel64, symbol_at(*entry), kEntryOffset);
      }
    }
  }

  void find_in_code(uint32_t section) {
    section_ = section;
    int window = 0;
    for (uint64_t offset = 0; offset < bytes().size();) {
      Decoded decoded = decode(target_, bytes().subspan(offset));
      const Opcode& opcode = target_.chip->opcodes[decoded.instruction.opcode];
      const Fixup fixup = decoded.size == 4 || window-- > 0 ? make_symbolic(target_, decoded) : Fixup{};
      const uint64_t place = offset + fixup.offset;
      offset += std::max<size_t>(decoded.size, 4);
      if (opcode.is(Trait::get_pc)) {
        counter_ = offset;
        window = kWindow;
        low_half_.reset();
      }
      if (fixup.kind == Fixup::Kind::None || relocated_.contains({section, place})) continue;
      if (fixup.kind == Fixup::Kind::Branch) {
        const uint64_t target = offset + 4 * load<int16_t>(&bytes()[place]);
        if (target <= bytes().size()) add(place, RelocationType::Rel16, symbol_at({section, target}), 0);
      } else if (literal(place, fixup.kind)) {
        window = 0;
      }
    }
  }

 private:
  [[nodiscard]] std::span<const std::byte> bytes() const { return object_.sections[section_].bytes; }

  // An offset from the start of the present section may lie in another.
  [[nodiscard]] std::optional<Spot> spot(uint64_t offset) const {
    if (offset < bytes().size()) return Spot{section_, offset};
    return addresses_.find(object_.sections[section_].address + offset);
  }

  uint32_t symbol_at(Spot spot) {
    const auto [found, is_new] = symbols_.emplace(spot, object_.symbols.size());
    if (is_new) object_.symbols.push_back({{}, spot.section, spot.offset});
    return found->second;
  }

  void add(uint64_t place, RelocationType type, uint32_t symbol, int64_t addend) {
    object_.sections[section_].relocations.push_back({place, type, symbol, addend});
  }

  // Compilers add a 64-bit offset, whole or in halves. Hand-written code takes a label's distance from the literal.
  bool literal(uint64_t place, Fixup::Kind kind) {
    using enum RelocationType;
    if (kind == Fixup::Kind::Literal64)
      return offset_from_counter(load<uint64_t>(&bytes()[place]), {{place, Rel64, Got}});
    const uint64_t value = load<int32_t>(&bytes()[place]);
    if (low_half_) {
      const uint64_t low = std::exchange(low_half_, {}).value();
      return offset_from_counter(value << 32 | load<uint32_t>(&bytes()[low]),
                                 {{low, Rel32Lo, GotLo}, {place, Rel32Hi, GotHi}});
    }
    const auto label = symbols_.find({section_, place + value});
    const bool named = label != symbols_.end() && !object_.symbols[label->second].name.empty();
    if (named && !symbols_.contains({section_, counter_ + value})) {
      add(place, Rel32, label->second, 0);
      return true;
    }
    low_half_ = place;
    return false;
  }

  struct Part {
    uint64_t place;
    RelocationType direct;
    RelocationType through_table;
  };
  bool offset_from_counter(uint64_t distance, std::initializer_list<Part> parts) {
    const std::optional<Spot> target = spot(counter_ + distance);
    if (!target) return false;
    const bool in_table = object_.was_linked && object_.sections[target->section].name == kGotSection;
    if (in_table && !relocated_.contains(*target)) return false;
    const uint32_t symbol = in_table ? relocated_[*target] : symbol_at(*target);
    for (const Part& part : parts)
      add(part.place, in_table ? part.through_table : part.direct, symbol, part.place - counter_);
    return true;
  }

  Object& object_;
  Target target_;
  Addresses addresses_;
  std::map<Spot, uint32_t> symbols_;
  std::map<Spot, uint32_t> relocated_;  // to which symbol
  uint32_t section_ = 0;
  uint64_t counter_ = 0;  // what the last read of the program counter gave
  std::optional<uint64_t> low_half_;
};

}  // namespace

void recover_references(Object& object, const Target& target) {
  Finder finder(object, target);
  finder.find_entries();
  for (uint32_t index = 0; index < object.sections.size(); ++index) {
    if ((object.sections[index].flags & SHF_EXECINSTR) != 0) finder.find_in_code(index);
  }
}

// An inline constant would grow into a literal, and so change the size.
Fixup make_symbolic(const Target& target, Decoded& decoded) {
  for (Operand& operand : decoded.instruction.operands) {
    if (operand.kind != Operand::Kind::Integer && operand.kind != Operand::Kind::Float) continue;
    const Operand number = std::exchange(operand, {0, Operand::Kind::Expression});
    MachineCode code;
    if (!encode(target, decoded.instruction, code) && code.size == decoded.size) return code.fixup;
    operand = number;
  }
  return {};
}

}  // namespace wavesmith
