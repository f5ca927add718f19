// An Object as text that assembles to the same code. What directives or instructions cannot say is given as data.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_set>

#include "object/descriptor.hpp"
#include "object/elf.hpp"
#include "object/metadata.hpp"
#include "object/references.hpp"
#include "syntax/expression.hpp"
#include "wavesmith/encode.hpp"
#include "wavesmith/print.hpp"

namespace wavesmith {
namespace {

using Relocations = std::span<const Object::Relocation>;

template <size_t Size>
std::string_view word_for(const std::array<ElfWord, Size>& keywords, uint32_t value) {
  const auto found =
      std::find_if(keywords.begin(), keywords.end(), [&](const ElfWord& one) { return one.value == value; });
  return found != keywords.end() ? found->word : "";
}

// Names come from the file, and must stay names in the text.
std::string spelled_name(std::string name) {
  std::replace_if(name.begin(), name.end(), [](unsigned char c) { return c < ' ' || c == '"' || c == '\\'; }, '_');
  if (name.empty() || is_digit(name[0]) || name == "." || name.starts_with(".amdgcn.")) name.insert(0, "_");
  std::string spelled;
  print_symbol_name(spelled, name);
  return spelled;
}

class Disassembler {
 public:
  Disassembler(Object object, unsigned wave) : object_(std::move(object)), labels_(object_.sections.size()) {
    find_kernels();
    if (wave == 0 && !kernels_.empty()) wave = kernels_.begin()->second.descriptor.wave();
    target_ = make_target(object_.chip->name, wave);
    std::erase_if(kernels_, [&](const auto& kernel) { return kernel.second.descriptor.wave() != target_.wave; });
    recover_references(object_, target_);
    name_symbols();
  }

  std::string run() && {
    out_ = fmt::format(".amdgcn_target \"{}{}\"\n.amdhsa_code_object_version {}\n", kTriple,
                       target_id(*object_.chip, object_.xnack, object_.sramecc), object_.version);
    // The table of pointers follows the order in which its symbols are first named.
    for (const Object::Section& section : object_.sections) {
      if (section.name != kGotSection) continue;
      std::map<uint64_t, uint32_t> entries;
      for (const Object::Relocation& entry : section.relocations) entries[entry.offset] = entry.symbol;
      for (const auto& [offset, symbol] : entries) bind(symbol);
    }
    for (uint32_t index = 0; index < object_.symbols.size(); ++index) {
      const Object::Symbol& symbol = object_.symbols[index];
      if (symbol.section < object_.sections.size() || names_[index].empty()) continue;
      declare(index);
      if (symbol.section == Object::kAbsolute) out_ += fmt::format(".set {}, {:#x}\n", names_[index], symbol.value);
    }
    // The code comes first, so that a descriptor finds its kernel declared.
    for (const bool code : {true, false}) {
      for (uint32_t index = 0; index < object_.sections.size(); ++index) {
        if (((object_.sections[index].flags & SHF_EXECINSTR) != 0) == code) print_section(index);
      }
    }
    return std::move(out_);
  }

 private:
  struct KernelAt {
    uint32_t entry;
    uint32_t symbol;
    Descriptor descriptor;
  };

  // A descriptor that directives can give again: it names its kernel, and points at that name.
  void find_kernels() {
    std::map<std::string_view, uint32_t> by_name;
    for (uint32_t index = 0; index < object_.symbols.size(); ++index) {
      if (object_.symbols[index].section < object_.sections.size()) by_name.emplace(object_.symbols[index].name, index);
    }
    for (const auto& [name, index] : by_name) {
      const Object::Symbol& symbol = object_.symbols[index];
      const Object::Section& section = object_.sections[symbol.section];
      const auto entry = by_name.find(name.substr(0, name.size() - kDescriptorSuffix.size()));
      if (!name.ends_with(kDescriptorSuffix) || entry == by_name.end() || symbol.value % kDescriptorSize != 0 ||
          symbol.value >= section.bytes.size() / kDescriptorSize * kDescriptorSize) {
        continue;
      }
      const Object::Symbol& code = object_.symbols[entry->second];
      const std::byte* bytes = &section.bytes[symbol.value];
      const uint64_t start = section.address + symbol.value + load<uint64_t>(bytes + kEntryOffset);
      const std::optional<Descriptor> read =
          Descriptor::decode(*object_.chip, object_.xnack, load<Descriptor::Bytes>(bytes));
      if (read && code.value % kEntryAlignment == 0 &&
          (!object_.was_linked || start == object_.sections[code.section].address + code.value)) {
        kernels_.emplace(Addresses::Spot{symbol.section, symbol.value}, KernelAt{entry->second, index, *read});
      }
    }
  }

  // Local names may repeat in a linked object. Global ones and kernels keep theirs.
  void name_symbols() {
    names_.resize(object_.symbols.size());
    std::vector<bool> used(names_.size());
    for (const Object::Section& section : object_.sections) {
      for (const Object::Relocation& relocation : section.relocations) used[relocation.symbol] = true;
    }
    std::unordered_set<std::string> taken;
    for (const bool local : {false, true}) {
      for (uint32_t index = 0; index < names_.size(); ++index) {
        const Object::Symbol& symbol = object_.symbols[index];
        const bool placed = symbol.section < labels_.size();
        if ((symbol.binding == STB_LOCAL) != local || (!used[index] && (symbol.name.empty() || (local && !placed))))
          continue;
        const std::string stem =
            symbol.name.empty() ? fmt::format(".L{}_{:x}", symbol.section, symbol.value) : symbol.name;
        names_[index] = spelled_name(stem);
        for (std::string longer = stem; !taken.insert(names_[index]).second;) {
          names_[index] = spelled_name(longer += fmt::format(".{}", index));
        }
        if (placed) labels_[symbol.section].emplace(symbol.value, index);
      }
    }
    std::erase_if(kernels_, [&](const auto& kernel) {
      const std::string& name = object_.symbols[kernel.second.entry].name;
      return names_[kernel.second.entry] != name || names_[kernel.second.symbol] != name + ".kd";
    });
  }

  void bind(uint32_t index) {
    const uint8_t binding = object_.symbols[index].binding;
    if (binding != STB_LOCAL) out_ += fmt::format("{} {}\n", binding == STB_WEAK ? ".weak" : ".globl", names_[index]);
  }

  void declare(uint32_t index) {
    const Object::Symbol& symbol = object_.symbols[index];
    const std::string& name = names_[index];
    constexpr std::array kVisibilities{"", ".internal", ".hidden", ".protected"};
    bind(index);
    if (symbol.visibility != STV_DEFAULT) out_ += fmt::format("{} {}\n", kVisibilities.at(symbol.visibility), name);
    if (symbol.type == STT_FUNC || symbol.type == STT_OBJECT)
      out_ += fmt::format(".type {}, @{}\n", name, word_for(kSymbolTypes, symbol.type));
    if (symbol.size != 0) out_ += fmt::format(".size {}, {}\n", name, symbol.size);
  }

  void print_section(uint32_t index) {
    Object::Section& section = object_.sections[index];
    if ((object_.was_linked && section.name == kGotSection) || (section.bytes.empty() && labels_[index].empty()))
      return;
    if (section.name == ".note" && section.relocations.empty() && labels_[index].empty()) {
      if (const std::optional<std::string> text = metadata_text(as_text(section.bytes))) {
        out_ += '\n' + *text;
        return;
      }
    }
    std::string flags;
    for (const ElfWord& flag : std::span(kSectionFlags).first(3))
      flags += (section.flags & flag.value) != 0 ? flag.word : "";
    out_ += fmt::format("\n.section {}, \"{}\", @{}\n.p2align {}\n", spelled_name(section.name), flags,
                        word_for(kSectionTypes, section.type), std::countr_zero(section.alignment));
    std::stable_sort(section.relocations.begin(), section.relocations.end(),
                     [](const auto& a, const auto& b) { return a.offset < b.offset; });
    Relocations relocations = section.relocations;
    for (uint64_t offset = 0; offset < section.bytes.size();) {
      const auto kernel = kernels_.find({index, offset});
      print_labels(index, offset, offset, kernel != kernels_.end() ? kernel->second.symbol : UINT32_MAX);
      const size_t size =
          kernel != kernels_.end() ? print_kernel(kernel->second) : print_piece(index, offset, relocations);
      offset += size;
      while (!relocations.empty() && relocations[0].offset < offset) relocations = relocations.subspan(1);
    }
    print_labels(index, section.bytes.size(), UINT64_MAX, UINT32_MAX);
  }

  // The labels up to `last`. One that lies inside what was printed is set by its distance.
  void print_labels(uint32_t section, uint64_t here, uint64_t last, uint32_t except) {
    auto& labels = labels_[section];
    for (auto label = labels.begin(); label != labels.end() && label->first <= last; label = labels.erase(label)) {
      const auto [offset, symbol] = *label;
      if (symbol == except) continue;
      if (object_.symbols[symbol].type != STT_NOTYPE) out_ += '\n';
      declare(symbol);
      out_ += offset == here ? names_[symbol] + ":\n"
                             : fmt::format(".set {}, .{:+}\n", names_[symbol], static_cast<int64_t>(offset - here));
    }
  }

  size_t print_kernel(const KernelAt& kernel) {
    out_ += fmt::format(".amdhsa_kernel {}\n{}.end_amdhsa_kernel\n", names_[kernel.entry], kernel.descriptor.text());
    return kDescriptorSize;
  }

  size_t print_piece(uint32_t index, uint64_t offset, Relocations relocations) {
    const Object::Section& section = object_.sections[index];
    std::span<const std::byte> bytes = std::span(section.bytes).subspan(offset);
    const auto next_kernel = kernels_.lower_bound({index, offset});
    if (next_kernel != kernels_.end() && next_kernel->first.section == index)
      bytes = bytes.first(next_kernel->first.offset - offset);
    const bool is_code = (section.flags & SHF_EXECINSTR) != 0;
    if (is_code && offset % 4 == 0) {
      if (const size_t size = print_instruction(bytes, offset, relocations)) return size;
    }
    if (!relocations.empty() && relocations[0].offset == offset && width_of(relocations[0].type) <= bytes.size()) {
      const unsigned width = width_of(relocations[0].type);
      out_ += fmt::format("\t{} {}\n",
                          width == 8   ? ".quad"
                          : width == 4 ? ".long"
                                       : ".short",
                          reference(relocations[0], false));
      return width;
    }
    if (!relocations.empty() && relocations[0].offset > offset)
      bytes = bytes.first(std::min(bytes.size(), relocations[0].offset - offset));
    if (!labels_[index].empty()) bytes = bytes.first(std::min(bytes.size(), labels_[index].begin()->first - offset));
    return print_data(is_code ? bytes.first(std::min(bytes.size(), 4 - offset % 4)) : bytes);
  }

  size_t print_data(std::span<const std::byte> bytes) {
    const size_t zeros = std::min(as_text(bytes).find_first_not_of('\0'), bytes.size());
    if (zeros >= 16) {
      out_ += fmt::format("\t.zero {}\n", zeros == bytes.size() ? zeros : zeros / 4 * 4);
      return zeros == bytes.size() ? zeros : zeros / 4 * 4;
    }
    const size_t width = bytes.size() >= 4 ? 4 : 1;
    const size_t size = std::min<size_t>(bytes.size() / width, 4) * width;
    out_ += width == 4 ? "\t.long " : "\t.byte ";
    for (size_t at = 0; at < size; at += width) {
      out_ += width == 4 ? fmt::format("{:#010x}", load<uint32_t>(&bytes[at]))
                         : fmt::format("{:#04x}", load<uint8_t>(&bytes[at]));
      out_ += at + width < size ? ", " : "\n";
    }
    return size;
  }

  // 0 if the bytes, with their relocation, are no instruction.
  size_t print_instruction(std::span<const std::byte> bytes, uint64_t offset, Relocations relocations) {
    Decoded decoded = decode(target_, bytes);
    std::string expression;
    if (decoded.size != 0 && !relocations.empty() && relocations[0].offset < offset + decoded.size) {
      const Fixup fixup = make_symbolic(target_, decoded);
      if (fixup.kind == Fixup::Kind::None || offset + fixup.offset != relocations[0].offset) return 0;
      expression = reference(relocations[0], true);
    }
    if (decoded.size == 0) return 0;
    print(out_ += '\t', target_, decoded.instruction, [&](std::string& text, uint32_t) { text += expression; });
    out_ += '\n';
    return decoded.size;
  }

  // A bare label is relative in an instruction, and absolute in data.
  [[nodiscard]] std::string reference(const Object::Relocation& relocation, bool in_instruction) const {
    const bool wide = relocation.type == RelocationType::Rel64 || relocation.type == RelocationType::Abs64;
    const std::string_view suffix = wide && !in_instruction ? "" : spelling_of(relocation.type);
    std::string text = names_[relocation.symbol] + std::string(suffix);
    if (relocation.addend != 0) text += fmt::format("{:+}", relocation.addend);
    if (suffix.empty() && !in_instruction && !is_absolute(relocation.type)) text += "-.";
    return text;
  }

  Object object_;
  Target target_;
  std::map<Addresses::Spot, KernelAt> kernels_;
  std::vector<std::string> names_;                         // by symbol; empty for one that is left out
  std::vector<std::multimap<uint64_t, uint32_t>> labels_;  // by section: those still to be printed
  std::string out_;
};

}  // namespace

std::string disassemble(const Object& object, unsigned wave) { return Disassembler(object, wave).run(); }

std::string disassemble(const Target& target, std::span<const std::byte> code) {
  std::string text;
  for (size_t offset = 0; offset < code.size();) {
    const Decoded decoded = decode(target, code.subspan(offset));
    if (decoded.size == 0)
      throw Error(fmt::format("the bytes at offset {} are no instruction of {}", offset, target.chip->name));
    if (offset != 0) text += '\n';
    print(text, target, decoded.instruction);
    offset += decoded.size;
  }
  return text;
}

}  // namespace wavesmith
